#pragma once

#include "images/store.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::build {

/// Makes an image of a sandbox's files and settings, whether or not it is running.
images::NamedImage commit(const sandbox::Handle& sandbox, const CommitOptions& options);

/// Writes the files that a commit would have, as one tar.
void export_rootfs(const sandbox::Handle& sandbox, const ArchiveFile& archive);

}  // namespace hutch::build
