#include "runtime/view/template_functions.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/view/template.hpp"

namespace hutch::view {
namespace {

using Arguments = std::span<const Value>;

void require_room(std::size_t bytes) {
  if (bytes > Template::max_bytes) {
    fail(ErrorCode::invalid_argument, "the result has more than {} bytes", Template::max_bytes);
  }
}

std::size_t count_in(const Value& value) {
  if (value.integer() < 0) {
    fail(ErrorCode::invalid_argument, "{} is negative", value.integer());
  }
  return static_cast<std::size_t>(value.integer());
}

void require_comparable(const Json& one, const Json& other) {
  const bool same =
      one.type() == other.type() || (one.is_number_integer() && other.is_number_integer());
  if (!same || one.is_structured()) {
    fail(ErrorCode::invalid_argument, "cannot compare {} with {}", one.type_name(),
         other.type_name());
  }
}

bool are_equal(const Value& one, const Value& other) {
  if (!one.json().is_null() && !other.json().is_null()) {
    require_comparable(one.json(), other.json());
  }
  return one.json() == other.json();
}

bool is_less(const Value& one, const Value& other) {
  require_comparable(one.json(), other.json());
  if (one.json().is_number_float()) {
    return one.json().get<double>() < other.json().get<double>();
  }
  return one.json().is_number() ? one.integer() < other.integer() : one.text() < other.text();
}

Value go_eq(Arguments arguments) {
  return Value(std::ranges::any_of(
      arguments.subspan(1), [&](const Value& other) { return are_equal(arguments[0], other); }));
}

Value go_index(Arguments arguments) {
  Value value = arguments[0];
  for (const Value& key : arguments.subspan(1)) {
    value = value.at(key);
  }
  return value;
}

std::size_t length_of(const Value& value) {
  const Json& json = value.json();
  if (json.is_number() || json.is_boolean() || value.is_missing()) {
    fail(ErrorCode::invalid_argument, "{} has no length", json.type_name());
  }
  return json.is_string() ? value.text().size() : json.size();
}

Value go_slice(Arguments arguments) {
  const Json& json = arguments[0].json();
  const std::size_t size = length_of(arguments[0]);
  const std::size_t begin = arguments.size() > 1 ? count_in(arguments[1]) : 0;
  const std::size_t end = arguments.size() > 2 ? count_in(arguments[2]) : size;
  if (begin > end || end > size) {
    fail(ErrorCode::invalid_argument, "[{}:{}] is out of range for a length of {}", begin, end,
         size);
  }
  if (!json.is_array()) {
    return Value(arguments[0].text().substr(begin, end - begin));
  }
  Json members = Json::array();
  for (std::size_t index = begin; index < end; ++index) {
    members.push_back(json[index]);
  }
  return Value(std::move(members));
}

/// `print` puts a space only between two values of which neither is a string.
std::string print_all(Arguments arguments, bool always_spaced) {
  std::string text;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (index > 0 && (always_spaced || (!arguments[index].json().is_string() &&
                                        !arguments[index - 1].json().is_string()))) {
      text += ' ';
    }
    text += arguments[index].print();
    require_room(text.size());
  }
  return text;
}

Value docker_join(Arguments arguments) {
  const Json& list = arguments[0].json();
  if (!list.is_array() && !list.is_null()) {
    fail(ErrorCode::invalid_argument, "expected an array, not {}", list.type_name());
  }
  std::string text;
  for (std::size_t index = 0; index < list.size(); ++index) {
    text.append(index > 0 ? arguments[1].text() : "").append(Value::refer_to(list[index]).print());
    require_room(text.size());
  }
  return Value(std::move(text));
}

Value docker_split(Arguments arguments) {
  std::string_view rest = arguments[0].text();
  const std::string& separator = arguments[1].text();
  Json parts = Json::array();
  for (bool more = !separator.empty() || !rest.empty(); more;) {
    const std::size_t end =
        separator.empty() ? first_characters(rest, 1).size() : rest.find(separator);
    parts.push_back(std::string(rest.substr(0, end)));
    require_room(parts.size() * sizeof(Json));
    more = end < rest.size();
    rest.remove_prefix(more ? end + separator.size() : 0);
  }
  return Value(std::move(parts));
}

Value docker_title(Arguments arguments) {
  std::string text = arguments[0].text();
  const std::string upper = to_upper(text);
  bool in_word = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char letter = upper[index];
    text[index] = in_word ? text[index] : letter;
    in_word = (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
              letter == '_' || (letter & 0x80) != 0;
  }
  return Value(std::move(text));
}

Value docker_pad(Arguments arguments) {
  const std::string& text = arguments[0].text();
  const std::size_t before = count_in(arguments[1]);
  const std::size_t after = count_in(arguments[2]);
  require_room(before + after);
  return Value(text.empty() ? text : std::string(before, ' ') + text + std::string(after, ' '));
}

struct TemplateFunction {
  std::string_view name;
  std::size_t least;
  std::size_t most;
  Value (*call)(Arguments);
};

constexpr std::size_t unlimited = ~std::size_t{0};

constexpr std::array<TemplateFunction, 23> template_functions = {{
    {"and", 1, unlimited, [](Arguments all) { return all.back(); }},
    {"or", 1, unlimited, [](Arguments all) { return all.back(); }},
    {"not", 1, 1, [](Arguments all) { return Value(!all[0].is_true()); }},
    {"eq", 2, unlimited, go_eq},
    {"ne", 2, 2, [](Arguments all) { return Value(!are_equal(all[0], all[1])); }},
    {"lt", 2, 2, [](Arguments all) { return Value(is_less(all[0], all[1])); }},
    {"le", 2, 2, [](Arguments all) { return Value(!is_less(all[1], all[0])); }},
    {"gt", 2, 2, [](Arguments all) { return Value(is_less(all[1], all[0])); }},
    {"ge", 2, 2, [](Arguments all) { return Value(!is_less(all[0], all[1])); }},
    {"index", 1, unlimited, go_index},
    {"slice", 1, 3, go_slice},
    {"len", 1, 1, [](Arguments all) { return Value(length_of(all[0])); }},
    {"print", 0, unlimited, [](Arguments all) { return Value(print_all(all, false)); }},
    {"println", 0, unlimited, [](Arguments all) { return Value(print_all(all, true) + "\n"); }},
    {"printf", 1, unlimited,
     [](Arguments all) { return Value(format_as_go(all[0].text(), all.subspan(1))); }},
    {"json", 1, 1, [](Arguments all) { return Value(compact_json(all[0].json())); }},
    {"join", 2, 2, docker_join},
    {"split", 2, 2, docker_split},
    {"lower", 1, 1, [](Arguments all) { return Value(to_lower(all[0].text())); }},
    {"upper", 1, 1, [](Arguments all) { return Value(to_upper(all[0].text())); }},
    {"title", 1, 1, docker_title},
    {"pad", 3, 3, docker_pad},
    {"truncate", 2, 2,
     [](Arguments all) { return Value(all[0].text().substr(0, count_in(all[1]))); }},
}};

}  // namespace

bool is_function(std::string_view name) {
  return std::ranges::count(template_functions, name, &TemplateFunction::name) > 0;
}

bool spares_headings(std::string_view name) {
  constexpr std::array names = {"json", "join", "split", "lower", "upper", "title", "truncate"};
  return std::ranges::count(names, name) > 0;
}

Value call_function(std::string_view name, std::span<const Value> arguments) {
  const TemplateFunction& function =
      *std::ranges::find(template_functions, name, &TemplateFunction::name);
  if (arguments.size() < function.least || arguments.size() > function.most) {
    fail(ErrorCode::invalid_argument, "{} has too {} arguments", name,
         arguments.size() < function.least ? "few" : "many");
  }
  return in_context(name, [&] { return function.call(arguments); });
}

}  // namespace hutch::view
