#include "base/csv.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

/// Takes the field at the start of `text`, up to its comma.
std::string take_csv_field(std::string_view& text) {
  if (!text.starts_with('"')) {
    const std::string_view field = cut(text, ',').before;
    text.remove_prefix(field.size());
    return std::string(field);
  }
  std::string field;
  while (text.starts_with('"')) {
    const Cut inside = cut(text.substr(1), '"');
    if (!inside.after) {
      fail(ErrorCode::invalid_argument, "it ends inside quotes");
    }
    text = *inside.after;
    field.append(inside.before).append(text.starts_with('"') ? "\"" : "");
  }
  if (!text.empty() && !text.starts_with(',')) {
    fail(ErrorCode::invalid_argument, "quotes must enclose a whole KEY=VALUE");
  }
  return field;
}

}  // namespace

std::vector<std::string> split_csv(std::string_view text) {
  std::vector<std::string> fields = {take_csv_field(text)};
  while (!text.empty()) {
    text.remove_prefix(1);
    fields.push_back(take_csv_field(text));
  }
  return fields;
}

}  // namespace hutch
