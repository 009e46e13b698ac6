#pragma once

#include <sys/types.h>

namespace hutch::container {

/// Among processes of about one size, the kernel kills an exec'd command first, then the
/// container's own, and the init last. Each is a share of the limit, in thousandths, added to a
/// process's size.
enum class OomRank { init = 0, command = 100, exec = 200 };

/// Relative to the caller's own score, since lowering one takes a privilege that we may lack.
/// Children inherit it. The host's /proc must be in reach. A `pid` of 0 means the caller.
void set_oom_rank(pid_t pid, OomRank rank);

}  // namespace hutch::container
