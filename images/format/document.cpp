#include "images/format/document.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace hutch::images {
namespace {

constexpr int deepest_nesting = 64;

bool nests_within(const Json& value, int levels) {
  return !value.is_structured() ||
         (levels > 0 && std::all_of(value.begin(), value.end(), [&](const Json& element) {
            return nests_within(element, levels - 1);
          }));
}

}  // namespace

Json parse_document(std::string_view text) {
  Json document = parse_json(text);
  if (!nests_within(document, deepest_nesting)) {
    fail(ErrorCode::invalid_argument, "it nests deeper than the limit of {}", deepest_nesting);
  }
  return document;
}

std::string describe_json_error(const Json::exception& fault) {
  if (const auto* syntax = dynamic_cast<const Json::parse_error*>(&fault)) {
    return fmt::format("it is not JSON, from byte {} on", syntax->byte);
  }
  const std::string_view without_code = cut(fault.what(), ' ').after.value_or("");
  return printable(without_code.substr(0, 200));
}

const Json& member(const Json& object, const std::string& key) {
  static const Json missing;
  const auto found = object.find(key);
  return found != object.end() ? *found : missing;
}

}  // namespace hutch::images
