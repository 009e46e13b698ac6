#pragma once

#include <chrono>
#include <optional>

#include <nlohmann/json.hpp>

// This header is heavy: include it from source files only.
namespace hutch {

using Json = nlohmann::json;

template <class T>
void read_field(const Json& object, const char* key, T& field) {
  if (const auto found = object.find(key); found != object.end()) {
    found->get_to(field);
  }
}

}  // namespace hutch

#define HUTCH_JSON_READ_FIELD(field) ::hutch::read_field(json, #field, value.field);
#define HUTCH_JSON_WRITE_FIELD(field) json[#field] = value.field;

/// Maps a struct to an object. A missing key keeps the field's default and an unknown key is
/// ignored, so fields can be added. Use in the type's own namespace.
#define HUTCH_JSON_FIELDS(Type, ...)                                               \
  inline void to_json(::hutch::Json& json, const Type& value) {                    \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(HUTCH_JSON_WRITE_FIELD, __VA_ARGS__)) \
  }                                                                                \
  inline void from_json(const ::hutch::Json& json, Type& value) {                  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(HUTCH_JSON_READ_FIELD, __VA_ARGS__))  \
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
