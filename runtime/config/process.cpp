#include "runtime/config/process.hpp"

#include <linux/oom.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/spec/kernel_names.hpp"

namespace hutch::sandbox {
namespace {

std::uint64_t parse_ulimit_value(std::string_view text) {
  if (text == "-1" || text == "unlimited") {
    return RLIM_INFINITY;
  }
  const auto value = parse_integer<std::uint64_t>(text);
  if (!value) {
    fail(ErrorCode::invalid_argument, "expected NAME=SOFT[:HARD], with numbers or -1 for no limit");
  }
  return *value;
}

spec::ResourceLimit parse_ulimit(std::string_view text) {
  const Cut parts = cut(text, '=');
  const Cut values = cut(parts.after.value_or(""), ':');
  const std::uint64_t soft = parse_ulimit_value(values.before);
  const std::uint64_t hard = values.after ? parse_ulimit_value(*values.after) : soft;
  if (soft > hard) {
    fail(ErrorCode::invalid_argument, "the soft limit is above the hard one");
  }
  std::vector<std::string> known;
  for (const auto& [name, resource] : spec::resource_limit_names) {
    if (known.emplace_back(ulimit_name(name)) == parts.before) {
      return {resource, std::string(name), soft, hard};
    }
  }
  fail(ErrorCode::invalid_argument, "the name must be one of {}", join(known, ", "));
}

/// The last entry for a resource counts, so that a flag wins over a config file.
std::vector<spec::ResourceLimit> parse_ulimits(const std::vector<std::string>& entries) {
  std::vector<spec::ResourceLimit> limits;
  for (const std::string& entry : entries) {
    spec::ResourceLimit limit =
        in_context(fmt::format("the ulimit {}", quote(entry)), [&] { return parse_ulimit(entry); });
    std::erase_if(limits, [&](const auto& earlier) { return earlier.resource == limit.resource; });
    limits.push_back(std::move(limit));
  }
  std::ranges::sort(limits, {}, &spec::ResourceLimit::resource);
  return limits;
}

}  // namespace

ProcessSettings choose_process_settings(const SandboxConfig& config) {
  constexpr std::size_t most_groups = 1024;
  if (config.group_add.size() > most_groups || std::ranges::count(config.group_add, "") > 0) {
    fail(ErrorCode::invalid_argument, "--group-add takes up to {} groups, each a name or a number",
         most_groups);
  }
  const std::int64_t score = config.oom_score_adj.value_or(0);
  if (score < OOM_SCORE_ADJ_MIN || score > OOM_SCORE_ADJ_MAX) {
    fail(ErrorCode::invalid_argument, "--oom-score-adj must be from {} to {}, not {}",
         OOM_SCORE_ADJ_MIN, OOM_SCORE_ADJ_MAX, score);
  }
  return {config.init, parse_ulimits(config.ulimits), config.group_add, config.oom_score_adj};
}

std::string ulimit_name(std::string_view kernel_name) {
  return to_lower(cut(kernel_name, '_').after.value_or(""));
}

}  // namespace hutch::sandbox
