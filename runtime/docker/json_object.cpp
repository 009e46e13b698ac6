#include "runtime/docker/json_object.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::docker {

bool is_zero(const Json& value) {
  if (value.is_structured()) {
    return std::ranges::all_of(value, is_zero);
  }
  if (value.is_string()) {
    return value.get_ref<const std::string&>().empty();
  }
  return value.is_null() || (value.is_boolean() ? !value.get<bool>() : value.get<double>() == 0);
}

JsonObject::JsonObject(const Json& value, std::string path) : path_(std::move(path)) {
  // Clients in PHP and Lua cannot tell an empty object from an empty list.
  if (!value.is_object() && !value.empty()) {
    fail(ErrorCode::invalid_argument, "{} must be an object", path_.empty() ? "the body" : path_);
  }
  for (auto member = value.begin(); member != value.end(); ++member) {
    // Of two spellings of one key, one may ask for nothing.
    Field& field = fields_[to_lower(member.key())];
    if (field.value != nullptr && !is_zero(*field.value) && !is_zero(*member)) {
      fail(ErrorCode::invalid_argument, "{} is given twice", name_of(member.key()));
    }
    if (field.value == nullptr || is_zero(*field.value)) {
      field = {member.key(), &*member};
    }
  }
}

const Json& JsonObject::raw(std::string_view key) {
  static const Json missing;
  const auto found = fields_.find(to_lower(key));
  if (found == fields_.end()) {
    return missing;
  }
  found->second.is_read = true;
  return *found->second.value;
}

bool JsonObject::flag(std::string_view key) {
  const Json& value = raw(key);
  if (!value.is_null() && !value.is_boolean()) {
    fail_type(key, "true or false");
  }
  return !is_zero(value);
}

std::int64_t JsonObject::integer(std::string_view key) {
  return optional_integer(key).value_or(0);
}

std::chrono::milliseconds JsonObject::nanoseconds(std::string_view key) {
  const std::chrono::nanoseconds time(integer(key));
  if (time.count() != 0 && time < std::chrono::milliseconds(1)) {
    refuse(key, "it counts nanoseconds, and cannot be less than 1 ms");
  }
  return std::chrono::floor<std::chrono::milliseconds>(time);
}

std::optional<std::int64_t> JsonObject::optional_integer(std::string_view key) {
  const Json& value = raw(key);
  if (value.is_null()) {
    return std::nullopt;
  }
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX)) {
    fail_type(key, "a whole number of up to 63 bits");
  }
  return value.get<std::int64_t>();
}

std::string JsonObject::text(std::string_view key) {
  const Json& value = raw(key);
  if (!value.is_null() && !value.is_string()) {
    fail_type(key, "a text");
  }
  return value.is_null() ? "" : value.get<std::string>();
}

std::vector<std::string> JsonObject::texts(std::string_view key) {
  const Json& value = raw(key);
  std::vector<std::string> all;
  // The library iterates over a text as over a list of one, and over null as over an empty list.
  for (const Json& member : value) {
    if (value.is_object() || !member.is_string()) {
      fail_type(key, "a list of texts");
    }
    all.push_back(member);
  }
  return all;
}

std::map<std::string, std::string> JsonObject::text_map(std::string_view key) {
  const Json& value = raw(key);
  std::map<std::string, std::string> all;
  for (auto member = value.begin(); member != value.end(); ++member) {
    if (!value.is_object() || (!member->is_string() && !member->is_null())) {
      fail_type(key, "an object of texts");
    }
    all[member.key()] = member->is_null() ? "" : member->get<std::string>();
  }
  return all;
}

JsonObject JsonObject::object(std::string_view key) {
  return JsonObject(raw(key), name_of(key));
}

std::vector<JsonObject> JsonObject::objects(std::string_view key) {
  const Json& value = raw(key);
  if (!value.is_array() && !value.empty()) {
    fail_type(key, "a list of objects");
  }
  std::vector<JsonObject> all;
  for (const Json& member : value) {
    all.emplace_back(member, fmt::format("{}[{}]", name_of(key), all.size()));
  }
  return all;
}

std::map<std::string, JsonObject> JsonObject::object_map(std::string_view key) {
  const Json& value = raw(key);
  if (!value.is_object() && !value.empty()) {
    fail_type(key, "an object");
  }
  std::map<std::string, JsonObject> all;
  for (auto member = value.begin(); member != value.end(); ++member) {
    all.try_emplace(member.key(), *member,
                    fmt::format("{}.{}", name_of(key), printable(member.key())));
  }
  return all;
}

void JsonObject::ignore(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    raw(key);
  }
}

void JsonObject::require_one_of(std::string_view key,
                                std::initializer_list<std::string_view> harmless,
                                std::string_view reason) {
  if (const std::string value = text(key);
      !value.empty() && std::ranges::count(harmless, value) == 0) {
    refuse(key, reason);
  }
}

void JsonObject::refuse(std::string_view key, std::string_view reason) const {
  fail(ErrorCode::invalid_argument, "{} is not supported: {}", name_of(key), reason);
}

void JsonObject::refuse_unread() const {
  for (const auto& entry : fields_) {
    if (const Field& field = entry.second; !field.is_read && !is_zero(*field.value)) {
      refuse(field.key, "Hutch cannot honour it, so leave it out");
    }
  }
}

std::string JsonObject::name_of(std::string_view key) const {
  return fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", printable(key));
}

void JsonObject::fail_type(std::string_view key, std::string_view wanted) const {
  fail(ErrorCode::invalid_argument, "{} must be {}", name_of(key), wanted);
}

}  // namespace hutch::docker
