#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/state/record.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

std::string hostname_of(const Record& record);
const std::string& user_of(const Record& record);

/// The image's choices, under the user's.
images::RunConfig run_config_of(const Record& record);

/// The sandbox's own command.
spec::Process main_process(const Record& record);

/// A further command, which takes from the sandbox what `request` leaves open.
spec::Process exec_process(const Record& record, spec::Process request);

/// Adds each NAME=VALUE, in place of any earlier value. An entry without '=' is dropped: from an
/// image, it must not come to mean the host's value.
void set_variables(std::vector<std::string>& environment, const std::vector<std::string>& entries);

/// A relative path starts at the sandbox's working directory.
std::string resolve_guest_path(const Record& record, const std::string& path);

}  // namespace hutch::sandbox
