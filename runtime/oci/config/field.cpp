#include "runtime/oci/config/field.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace hutch::oci {
namespace {

/// The kernel would take a NUL for the end of the string.
bool is_text(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().find('\0') == std::string::npos;
}

}  // namespace

Field::Field(Document document, const Json* value, std::string path)
    : document_(std::move(document)),
      value_(value != nullptr && value->is_null() ? nullptr : value),
      path_(std::move(path)) {}

Field Field::parse(std::string_view text, std::string path) {
  try {
    const auto document = std::make_shared<const Json>(parse_json(text));
    return {document, document.get(), std::move(path)};
  } catch (const Json::exception& error) {
    if (!is_utf8(text)) {
      fail(ErrorCode::invalid_argument, "it is not JSON: it must be saved as UTF-8");
    }
    // What comes before the first space is the library's number for the error.
    fail(ErrorCode::invalid_argument, "it is not JSON: {}",
         printable(cut(error.what(), ' ').after.value_or("")));
  }
}

void Field::refuse(std::string_view reason) const {
  fail(ErrorCode::invalid_argument, "{}: {}", path_.empty() ? "the document" : path_, reason);
}

void Field::refuse_name(const std::string& name) const {
  refuse(quote(name) + " is not a known value");
}

Field Field::required() const {
  if (!*this) {
    refuse("it is missing");
  }
  return *this;
}

Field Field::operator[](std::string_view key) const {
  const Json* member = nullptr;
  if (*this) {
    if (!value_->is_object()) {
      refuse("expected an object");
    }
    const auto found = value_->find(key);
    member = found != value_->end() ? &*found : nullptr;
  }
  return {document_, member, (path_.empty() ? "" : path_ + ".").append(key)};
}

Field Field::item(std::size_t index) const {
  return Field(document_, &(*value_)[index], fmt::format("{}[{}]", path_, index)).required();
}

std::vector<Field> Field::items() const {
  if (*this && !value_->is_array()) {
    refuse("expected an array");
  }
  std::vector<Field> items;
  for (std::size_t index = 0; *this && index < value_->size(); ++index) {
    items.push_back(item(index));
  }
  return items;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  std::vector<std::pair<std::string, Field>> members;
  if (!*this) {
    return members;
  }
  if (!value_->is_object()) {
    refuse("expected an object");
  }
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    Field member(document_, &value, fmt::format("{}[{}]", path_, quote(key)));
    if (key.empty() || key.find('\0') != std::string::npos) {
      member.refuse("a key cannot be empty, or hold a NUL");
    }
    members.emplace_back(key, std::move(member));
  }
  return members;
}

std::string Field::text() const {
  if (*this && !is_text(*value_)) {
    refuse("expected a string without a NUL");
  }
  return *this ? value_->get<std::string>() : "";
}

std::vector<std::string> Field::texts() const {
  if (*this && !value_->is_array()) {
    refuse("expected an array");
  }
  // A seccomp profile has hundreds, so an item gets its path only if it is wrong.
  std::vector<std::string> texts;
  for (std::size_t index = 0; *this && index < value_->size(); ++index) {
    const Json& value = (*value_)[index];
    texts.push_back(is_text(value) ? value.get<std::string>() : item(index).text());
  }
  return texts;
}

bool Field::flag() const {
  if (*this && !value_->is_boolean()) {
    refuse("expected true or false");
  }
  return *this && value_->get<bool>();
}

std::int64_t Field::signed_number(std::int64_t least, std::int64_t most) const {
  if (!*this) {
    return 0;
  }
  const bool fits = value_->is_number_unsigned() ? value_->get<std::uint64_t>() <= INT64_MAX
                                                 : value_->is_number_integer();
  if (!fits || value_->get<std::int64_t>() < least || value_->get<std::int64_t>() > most) {
    refuse(fmt::format("expected a whole number from {} to {}", least, most));
  }
  return value_->get<std::int64_t>();
}

std::uint64_t Field::unsigned_number(std::uint64_t least, std::uint64_t most) const {
  if (!*this) {
    return 0;
  }
  if (!value_->is_number_unsigned() || value_->get<std::uint64_t>() < least ||
      value_->get<std::uint64_t>() > most) {
    refuse(fmt::format("expected a whole number from {} to {}", least, most));
  }
  return value_->get<std::uint64_t>();
}

std::string Field::absolute_path() const {
  std::string path = required().text();
  if (!path.starts_with('/')) {
    refuse(quote(path) + " is not an absolute path");
  }
  return path;
}

}  // namespace hutch::oci
