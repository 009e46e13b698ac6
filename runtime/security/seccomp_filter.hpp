#pragma once

#include <linux/filter.h>

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::security {

using SeccompFilter = std::vector<sock_filter>;

/// Appends a rule from a profile. If two of its conditions test one argument, they are all taken as
/// alternatives, and each becomes a rule of its own.
void add_as_runc_does(std::vector<spec::SeccompRule>& rules, spec::SeccompRule rule);

/// Other runtimes skip a rule that repeats the default, and let one without conditions outrank the
/// rest wherever it stands. Profiles are written for that. Where conditions overlap, the stricter
/// rule counts.
void rank_as_libseccomp_does(spec::SeccompProfile& profile);

SeccompFilter compile_filter(const spec::SeccompProfile& profile);
/// Returns a version such as "2.5.4". It decides which names of calls are known.
std::string libseccomp_version();

/// Needs no_new_privs or CAP_SYS_ADMIN. Returns the listener, if `flags` ask for one.
Fd load_filter(const SeccompFilter& filter, unsigned flags = 0);

}  // namespace hutch::security
