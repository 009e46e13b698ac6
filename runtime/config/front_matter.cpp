#include "runtime/config/front_matter.hpp"

#include <algorithm>

#include "base/saved_text.hpp"
#include "base/text.hpp"
#include "runtime/config/yaml_document.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::size_t longest_version = 128;

/// Skills often have a description that is not valid YAML, such as one with ": " in it. So only the
/// keys that can hold a version are kept.
std::string lines_about_version(std::string_view markdown) {
  const std::vector<std::string_view> lines = split(markdown, '\n');
  if (trim(lines.front()) != "---") {
    return "";
  }
  std::string yaml;
  bool is_kept = false;
  for (const std::string_view line : std::span(lines).subspan(1)) {
    if (line.starts_with("---") && trim(line) == "---") {
      return yaml;
    }
    if (!trim(line).empty() && !line.starts_with(' ') && !line.starts_with('#')) {
      is_kept = line.starts_with("metadata:") || line.starts_with("version:");
    }
    if (is_kept) {
      yaml.append(line).append("\n");
    }
  }
  return "";
}

std::string version_in(const YAML::Node& keys) {
  const YAML::Node version = keys && keys.IsMap() ? keys["version"] : YAML::Node();
  const std::string text = version && version.IsScalar() ? version.Scalar() : "";
  return text.size() <= longest_version && printable(text) == text ? text : "";
}

}  // namespace

std::string version_in_front_matter(std::string_view markdown) {
  try {
    std::string text = decode_saved_text(markdown);
    // A CR alone ends a line too, and the empty lines that this makes of CRLF mean nothing here.
    std::ranges::replace(text, '\r', '\n');
    const YAML::Node keys = parse_yaml_document(lines_about_version(text));
    const std::string version = version_in(keys["metadata"]);
    return version.empty() ? version_in(keys) : version;
  } catch (const std::exception&) {
    // A skill needs no front matter, and its digest still tells its version.
    return "";
  }
}

}  // namespace hutch::sandbox
