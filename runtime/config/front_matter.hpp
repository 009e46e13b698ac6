#pragma once

#include <string>
#include <string_view>

namespace hutch::sandbox {

/// Returns `metadata.version`, or else `version`, from the YAML between two lines of "---" at the
/// start of a Markdown file. It is empty if there is none, or none that is a short line of text.
std::string version_in_front_matter(std::string_view markdown);

}  // namespace hutch::sandbox
