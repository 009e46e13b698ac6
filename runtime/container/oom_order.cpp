#include "runtime/container/oom_order.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::container {

int oom_score_of(OomRank rank) {
  const std::string own = read_file(current_directory, "/proc/self/oom_score_adj");
  // A negative score protects the caller from the OOM killer, and a sandbox must not inherit that.
  const int base = std::clamp(parse_integer<int>(trim(own)).value_or(0), 0,
                              1000 - static_cast<int>(OomRank::exec));
  return base + static_cast<int>(rank);
}

void set_oom_rank(pid_t pid, OomRank rank, int at_most) {
  write_setting(current_directory, fmt::format("/proc/{}/oom_score_adj", pid),
                std::to_string(std::min(oom_score_of(rank), at_most)));
}

}  // namespace hutch::container
