#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/record.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// The container that a sandbox is. `directory` is the sandbox's own.
spec::Spec plan_container(const Record& record, const std::string& directory,
                          std::vector<std::string> layers);

/// Only the files that last while it is stopped, with the ids that they have on disk.
spec::Spec plan_stored_files(const Record& record, const std::string& directory,
                             std::vector<std::string> layers);

}  // namespace hutch::sandbox
