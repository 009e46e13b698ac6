#pragma once

#include <vector>

#include "runtime/spec/spec.hpp"

namespace hutch::container {

/// Whether the container can change the host's files through this mount. The files in the
/// container's own directory, such as its /etc/hosts, do not count.
bool is_writable_bind(const spec::Mount& mount, const spec::Spec& spec);

/// The spec's mounts, and a read-only bind over each setuid or setgid file, and each program with
/// capabilities, that its writable binds hold. A write takes those rights from a file, but a write
/// through mmap(2) does not, and no filter can tell which file is being mapped.
std::vector<spec::Mount> protect_setuid_files(const spec::Spec& spec);

}  // namespace hutch::container
