#pragma once

#include "images/store.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::sandbox {

/// Makes an image of a sandbox's files and settings, whether or not it is running.
images::NamedImage commit(const Handle& sandbox, const CommitOptions& options);

}  // namespace hutch::sandbox
