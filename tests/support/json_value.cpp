#include "tests/support/json_value.hpp"

#include "base/json.hpp"

namespace hutch::test {
namespace {

Json part(const std::string& text, const std::string& pointer) {
  return Json::parse(text).at(Json::json_pointer(pointer));
}

}  // namespace

JsonValue JsonValue::at(const std::string& pointer) const {
  return JsonValue(part(text_, pointer).dump());
}

std::string JsonValue::text(const std::string& pointer) const {
  return part(text_, pointer).get<std::string>();
}

std::vector<std::string> JsonValue::texts(const std::string& pointer) const {
  return part(text_, pointer).get<std::vector<std::string>>();
}

std::int64_t JsonValue::integer(const std::string& pointer) const {
  return part(text_, pointer).get<std::int64_t>();
}

double JsonValue::number(const std::string& pointer) const {
  return part(text_, pointer).get<double>();
}

bool JsonValue::flag(const std::string& pointer) const {
  return part(text_, pointer).get<bool>();
}

std::size_t JsonValue::size(const std::string& pointer) const {
  return part(text_, pointer).size();
}

}  // namespace hutch::test
