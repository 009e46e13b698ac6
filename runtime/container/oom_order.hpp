#pragma once

#include <sys/types.h>

namespace hutch::container {

/// Among processes of about the same size, the OOM killer picks an exec'd command first, then the
/// container's own, and the init last. The kernel adds this many thousandths of the memory limit to
/// a process's size.
enum class OomRank { init = 0, command = 100, exec = 200 };

/// Returns the oom_score_adj for a rank. It is relative to the caller's own, because lowering a
/// score takes a privilege that we may lack.
int oom_score_of(OomRank rank);

/// The process gets a score of no more than `at_most`.
void set_oom_rank(pid_t pid, OomRank rank, int at_most = 1000);

}  // namespace hutch::container
