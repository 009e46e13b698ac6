#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

// This header is heavy: include it from source files only.
namespace hutch {

using Json = nlohmann::json;

// The library's parsers take seconds to compile, so only json.cpp instantiates them.
Json parse_json(std::string_view text, const Json::parser_callback_t& callback = {});
/// If the text is not JSON, the result `is_discarded()`.
Json try_parse_json(std::string_view text, const Json::parser_callback_t& callback = {});
std::string to_cbor(const Json& value);
Json from_cbor(std::string_view bytes);

struct KeyWriter {
  Json& object;

  template <class T>
  void operator()(const char* key, const T& member) const {
    object[key] = member;
  }
};

struct KeyReader {
  const Json& object;

  template <class T>
  void operator()(const char* key, T& member) const {
    if (const auto found = object.find(key); found != object.end()) {
      found->get_to(member);
    }
  }
};

}  // namespace hutch

/// Maps a struct to an object, with a `key("name", self.member)` for each member. Keys are written
/// out because they are a format: renaming a member must not change them. A missing key keeps the
/// member's default and an unknown key is ignored, so keys can be added. Use in the type's own
/// namespace.
#define HUTCH_JSON_OBJECT(Type, ...)                             \
  inline void to_json(::hutch::Json& json, const Type& self) {   \
    const ::hutch::KeyWriter key{json};                          \
    __VA_ARGS__;                                                 \
  }                                                              \
  inline void from_json(const ::hutch::Json& json, Type& self) { \
    const ::hutch::KeyReader key{json};                          \
    __VA_ARGS__;                                                 \
  }

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(hutch::Json& json, const std::optional<T>& value) {
    json = value ? hutch::Json(*value) : hutch::Json();
  }
  static void from_json(const hutch::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
  }
};

template <>
struct nlohmann::adl_serializer<std::chrono::milliseconds> {
  static void to_json(hutch::Json& json, std::chrono::milliseconds value) { json = value.count(); }
  static void from_json(const hutch::Json& json, std::chrono::milliseconds& value) {
    value = std::chrono::milliseconds(json.get<std::int64_t>());
  }
};
