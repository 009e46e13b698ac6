#pragma once

#include "base/channel.hpp"
#include "base/json.hpp"

// Bodies are CBOR: its strings need not be UTF-8, and its named fields let a supervisor that
// outlived an upgrade talk to the new library. This header is heavy, so each module includes it
// in one source file.
namespace hutch {

template <class T>
std::string encode_message(const T& message) {
  return to_cbor(Json(message));
}

template <class T>
T decode_message(std::string_view body) {
  return from_cbor(body).get<T>();
}

}  // namespace hutch

/// Use in the global namespace, after the type's HUTCH_JSON_OBJECT.
#define HUTCH_MESSAGE(Type)                                      \
  template std::string hutch::encode_message<Type>(const Type&); \
  template Type hutch::decode_message<Type>(std::string_view)
