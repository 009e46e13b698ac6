#pragma once

#include <string>
#include <vector>

namespace hutch::oci {

/// A container whose program is /proc/self/exe gets to open ours, and as root could rewrite it.
/// So unless this process runs from a file that cannot be written, it starts again from one.
void continue_from_sealed_program(const std::vector<std::string>& argv);

}  // namespace hutch::oci
