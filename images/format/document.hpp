#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json.hpp"

// These parse untrusted JSON. This header is heavy: include it from source files only.
namespace hutch::images {

/// Refuses nesting so deep that copying or printing the value could overflow the stack.
Json parse_document(std::string_view text);

/// Returns nlohmann/json's message without its quotation of the input, which may be a secret.
std::string describe_json_error(const Json::exception& fault);

/// Parses `text`, and calls `read` with it. `what` names the document in errors.
template <class Read>
auto read_document(std::string_view text, std::string_view what, Read read) {
  try {
    return read(parse_document(text));
  } catch (const Json::exception& fault) {
    fail(ErrorCode::invalid_argument, "{} is malformed: {}", what, describe_json_error(fault));
  } catch (const Error& error) {
    throw with_context(what, error);
  }
}

/// Returns null if `object` lacks it.
const Json& member(const Json& object, const std::string& key);

/// Go writes an empty list or map as null, so that counts as missing.
template <class T = std::string>
T member_or_empty(const Json& object, const std::string& key) {
  const Json& value = member(object, key);
  return value.is_null() ? T() : value.get<T>();
}

}  // namespace hutch::images
