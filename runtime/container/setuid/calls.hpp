#pragma once

#include <linux/seccomp.h>

#include <cstdint>
#include <set>

#include "base/fd.hpp"
#include "runtime/security/seccomp_filter.hpp"

// The system calls that can make a setuid or setgid file, or one with capabilities.
namespace hutch::container {

using MountIds = std::set<std::uint64_t>;

/// Notifies its listener of those calls, when their arguments say that they may. It refuses those
/// whose arguments it cannot see, and allows all else.
security::SeccompFilter compile_setuid_filter(const spec::SeccompProfile& profile);

/// Makes the call with the caller's rights, and answers it. Outside `own_mounts` a new file gets no
/// setuid or setgid bit, and adding one to a file fails with EPERM.
///
/// The kernel must never be told to continue the call instead, because the caller's other threads
/// could change the path or the descriptor after the check. This process must exit afterwards.
void emulate_call(BorrowedFd listener, const seccomp_notif& call, const MountIds& own_mounts);

/// Ends the call with an errno, or with success for 0. Does nothing if it has ended.
void answer(BorrowedFd listener, const seccomp_notif& call, int error_number);

}  // namespace hutch::container
