#pragma once

#include <linux/filter.h>

#include <vector>

#include "runtime/spec/seccomp.hpp"

namespace hutch::security {

using SeccompFilter = std::vector<sock_filter>;

/// For the host's own architecture. A call made through another, such as i386, gets ENOSYS.
SeccompFilter compile_filter(const spec::SeccompProfile& profile);

/// Needs no_new_privs or CAP_SYS_ADMIN.
void load_filter(const SeccompFilter& filter);

}  // namespace hutch::security
