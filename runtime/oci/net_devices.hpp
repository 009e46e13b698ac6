#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace hutch::oci {

/// Moves interfaces to the network namespace of a process, with their permanent global addresses,
/// and brings them up. `names` maps one of each interface's names here to its name there, which is
/// empty if it stays the same. All are checked before the first is moved.
void move_net_devices(const std::map<std::string, std::string>& names, pid_t pid);

}  // namespace hutch::oci
