#include "runtime/view/template_value.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::view {
namespace {

using Shape = Value::Shape;

const Json& null_json() {
  static const Json null;
  return null;
}

/// Docker's objects are structs, except for the members with these names.
Shape shape_of_member(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Shape>, 4> names = {
      {{" Labels Options DriverOpts Sysctls Tmpfs Annotations Attributes ", Shape::map_of_strings},
       {" Ports PortBindings ", Shape::map_of_slices},
       {" Networks Containers ExposedPorts Volumes ", Shape::map},
       {" Aliases Binds BlkioDeviceReadBps BlkioDeviceReadIOps BlkioDeviceWriteBps "
        "BlkioDeviceWriteIOps CapAdd CapDrop Cmd Dns Entrypoint Env ExecIDs ExtraHosts GroupAdd "
        "Links OnBuild SecurityOpt Shell Ulimits VolumesFrom ",
        Shape::slice}}};
  const std::string word = fmt::format(" {} ", name);
  const auto* found = std::ranges::find_if(
      names, [&](const auto& one) { return one.first.find(word) != std::string_view::npos; });
  return found != names.end() ? found->second : Shape::other;
}

std::string print_float(double number) {
  // fmt finds the same shortest digits as Go, but turns to an exponent later.
  std::string shortest = fmt::format("{}", number);
  if (std::abs(number) < 1e6 || shortest.find('e') != std::string::npos) {
    return shortest;
  }
  std::erase_if(shortest, [](char letter) { return letter == '-' || letter == '.'; });
  return fmt::format("{:.{}e}", number, shortest.find_last_not_of('0'));
}

}  // namespace

Value::Value() : json_(refer_to(null_json()).json_), shape_(Shape::missing) {}

Value::Value(Json result) : json_(std::make_shared<const Json>(std::move(result))) {}

Value Value::refer_to(const Json& data) {
  return {std::shared_ptr<const Json>(std::shared_ptr<const Json>(), &data), Shape::other};
}

bool Value::is_map() const {
  return shape_ == Shape::map || shape_ == Shape::map_of_strings || shape_ == Shape::map_of_slices;
}

bool Value::is_true() const {
  if (json_->is_string()) {
    return !text().empty();
  }
  if (json_->is_number()) {
    return json_->get<double>() != 0;
  }
  return json_->is_boolean() ? json_->get<bool>() : !json_->empty();
}

const std::string& Value::text() const {
  if (!json_->is_string()) {
    fail(ErrorCode::invalid_argument, "expected a string, not {}", json_->type_name());
  }
  return json_->get_ref<const std::string&>();
}

std::int64_t Value::integer() const {
  if (!json_->is_number_integer()) {
    fail(ErrorCode::invalid_argument, "expected an integer, not {}", json_->type_name());
  }
  return json_->get<std::int64_t>();
}

Value Value::part(const Json& member, std::string_view name) const {
  const Shape of_element = shape_ == Shape::map_of_slices ? Shape::slice : Shape::other;
  // A listing asks for thousands of texts, whose names need not be looked up.
  const bool goes_by_name = !is_map() && !name.empty() && !member.is_string();
  return {std::shared_ptr<const Json>(json_, &member),
          goes_by_name ? shape_of_member(name) : of_element};
}

Value Value::field(const std::string& name) const {
  if (const auto found = json_->find(name); found != json_->end()) {
    return part(*found, name);
  }
  if (is_missing() || (is_map() && (json_->is_object() || json_->is_null()))) {
    return {};
  }
  if (!json_->is_object()) {
    fail(ErrorCode::invalid_argument, "{} has no field {}", json_->type_name(), quote(name));
  }
  // Docker takes both the key and the name of Go's field, as in Id and ID, or time and Time.
  const bool is_exported = name[0] >= 'A' && name[0] <= 'Z';
  for (auto member = json_->begin(); member != json_->end(); ++member) {
    const std::string& key = member.key();
    if (is_exported && key.size() == name.size() && to_lower(key) == to_lower(name)) {
      return part(*member, key);
    }
  }
  fail(ErrorCode::invalid_argument, "there is no field {}; --format json shows all", quote(name));
}

Value Value::at(const Value& key) const {
  if (json_->is_object() || (json_->is_null() && is_map())) {
    if (const auto found = json_->find(key.text()); found != json_->end()) {
      return part(*found, key.text());
    }
    if (shape_ == Shape::map_of_strings) {
      return Value("");
    }
    return is_map() ? part(null_json()) : Value();
  }
  if (!json_->is_array() && !json_->is_string() && shape_ != Shape::slice) {
    fail(ErrorCode::invalid_argument, "cannot index {}", json_->type_name());
  }
  const auto index = static_cast<std::size_t>(key.integer());
  if (index >= (json_->is_string() ? text().size() : json_->size())) {
    fail(ErrorCode::invalid_argument, "the index {} is out of range", key.integer());
  }
  return json_->is_string() ? Value(static_cast<unsigned char>(text()[index]))
                            : part((*json_)[index]);
}

std::string Value::print() const {
  if (json_->is_string()) {
    return text();
  }
  if (json_->is_number_float()) {
    return print_float(json_->get<double>());
  }
  if (json_->is_number() || json_->is_boolean()) {
    return json_->dump();
  }
  if (json_->is_null() && !is_map() && shape_ != Shape::slice) {
    return "<nil>";
  }
  std::vector<std::string> members;
  for (auto member = json_->begin(); member != json_->end(); ++member) {
    members.push_back(json_->is_object() ? member.key() + ":" + part(*member, member.key()).print()
                                         : part(*member).print());
  }
  const bool is_list = json_->is_array() || (json_->is_null() && !is_map());
  return fmt::format("{}[{}]", is_list ? "" : "map", join(members, " "));
}

}  // namespace hutch::view
