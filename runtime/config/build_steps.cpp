#include "runtime/config/build_steps.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

/// Raise this when an action's results change, so that no store reuses the old ones.
constexpr std::string_view actions_version = "2";

/// In the order of installation: the first two can bring the tools of the others.
constexpr std::array<std::string_view, 7> managers = {"apt",   "conda", "pip",   "npm",
                                                      "cargo", "go",    "dotnet"};

void check_package(const std::string& package) {
  if (trim(package).empty() || printable(package) != package) {
    fail(ErrorCode::invalid_argument, "{} is not the name of a package", quote(package));
  }
  if (trim(package).starts_with('-')) {
    fail(ErrorCode::invalid_argument,
         "{} is an option, not a package; to pass options, run the manager in setup_script",
         quote(package));
  }
}

}  // namespace

bool BuildStep::uses_conda() const {
  return action.front().ends_with("_conda");
}

images::Digest BuildStep::cache_key(std::string_view parent) const {
  std::string text;
  const auto add = [&](char kind, std::string_view field) {
    text += fmt::format("{}{}:{}", kind, field.size(), field);
  };
  add('v', actions_version);
  add('p', parent);
  for (const std::string& word : action) {
    add('a', word);
  }
  for (const auto& file : files) {
    add('f', file.first);
    add('c', file.second);
  }
  for (const std::string& variable : variables) {
    add('e', variable);
  }
  return images::Digest::of(text);
}

BuildStep install_step(std::string_view manager, const std::vector<std::string>& packages) {
  constexpr std::size_t most_shown = 6;
  const std::size_t shown = std::min(packages.size(), most_shown);
  BuildStep step{
      .title = fmt::format(
          "{} {}{}", manager, join(std::span(packages).first(shown), " "),
          shown < packages.size() ? fmt::format(" and {} more", packages.size() - shown) : ""),
      .action = {fmt::format("install_{}", manager)}};
  step.action.insert(step.action.end(), packages.begin(), packages.end());
  return step;
}

BuildStep script_step(std::string title, std::string_view script) {
  return {std::move(title), {"run_script"}, {{"setup_script", std::string(script)}}};
}

Environment plan_environment(const SandboxConfig& config) {
  for (const auto& entry : config.packages) {
    if (std::ranges::count(managers, entry.first) == 0) {
      fail(ErrorCode::invalid_argument,
           "packages: unknown manager {}; choose apt, pip, npm, cargo, go, dotnet or conda",
           quote(entry.first));
    }
    in_context("packages: " + entry.first,
               [&] { std::ranges::for_each(entry.second, check_package); });
  }
  in_context("setup_script", [&] { check_text(config.setup_script); });

  Environment steps;
  for (const std::string_view manager : managers) {
    const auto listed = config.packages.find(std::string(manager));
    if (listed != config.packages.end() && !listed->second.empty()) {
      steps.push_back(install_step(manager, listed->second));
    }
  }
  if (!trim(config.setup_script).empty()) {
    steps.push_back(script_step("setup_script", config.setup_script));
  }
  return steps;
}

std::string fingerprint_of(const Environment& environment) {
  std::string fingerprint;
  for (const BuildStep& step : environment) {
    fingerprint = step.cache_key(fingerprint).hex();
  }
  return fingerprint;
}

}  // namespace hutch::sandbox
