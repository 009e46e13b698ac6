#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/record.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

std::string hostname_of(const Record& record);

/// The image's choices, under the user's.
images::RunConfig run_config_of(const Record& record);

/// The sandbox's own command.
spec::Process main_process(const Record& record);

/// A further command, which takes from the sandbox what `request` leaves open.
spec::Process exec_process(const Record& record, spec::Process request);

/// Adds NAME=VALUE, in place of any earlier value. An entry without '=' is dropped: from an image,
/// it must not come to mean the host's value.
void set_variable(std::vector<std::string>& environment, const std::string& entry);

}  // namespace hutch::sandbox
