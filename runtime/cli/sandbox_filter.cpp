#include "runtime/cli/sandbox_filter.hpp"

#include <algorithm>
#include <regex>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::cli {
namespace {

std::regex compile(std::string_view pattern) {
  // Docker's expressions are Go's, which differ from ECMAScript's mainly in this way to ignore
  // case.
  constexpr std::string_view any_case = "(?i)";
  const bool ignores_case = pattern.starts_with(any_case);
  try {
    return std::regex(std::string(pattern.substr(ignores_case ? any_case.size() : 0)),
                      ignores_case ? std::regex::icase : std::regex::ECMAScript);
  } catch (const std::regex_error& error) {
    fail(ErrorCode::invalid_argument, "the name {} is not a regular expression: {}", quote(pattern),
         error.what());
  }
}

}  // namespace

void SandboxFilter::add(const std::string& text) {
  const auto [key, value] = cut(text, '=');
  if (value && key == "label") {
    labels_.emplace_back(*value);
  } else if (value && key == "name") {
    // Docker keeps a slash before each name, so scripts write both ^db$ and ^/db$.
    names_.emplace_back([pattern = compile(*value)](const std::string& name) {
      return std::regex_search(name, pattern) || std::regex_search("/" + name, pattern);
    });
  } else if (key == "status" && (value == "created" || value == "starting" || value == "running" ||
                                 value == "paused" || value == "exited")) {
    statuses_.emplace_back(*value);
  } else {
    fail(ErrorCode::invalid_argument,
         "unknown filter {}; use label=NAME[=VALUE], name=REGEX or "
         "status=created|starting|running|paused|exited",
         quote(text));
  }
}

bool SandboxFilter::admits(const Sandbox& sandbox, const SandboxInfo& info, bool all) const {
  const auto has_label = [&](const std::string& label) {
    const Cut parts = cut(label, '=');
    const auto& labels = sandbox.labels();
    const auto found = labels.find(std::string(parts.before));
    return found != labels.end() && (!parts.after || found->second == *parts.after);
  };
  const auto has_name = [&](const auto& matches) { return matches(sandbox.session_id()); };
  const std::string_view status = info.starting ? "starting" : name_of(info.status);
  return std::ranges::all_of(labels_, has_label) &&
         (names_.empty() || std::ranges::any_of(names_, has_name)) &&
         (statuses_.empty() ? all || (status != "created" && status != "exited")
                            : std::ranges::count(statuses_, status) > 0);
}

}  // namespace hutch::cli
