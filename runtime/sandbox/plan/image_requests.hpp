#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "runtime/spec/spec.hpp"

// What a sandbox gets because its image's labels ask for it. The user's own choice always wins, and
// only a trusted image is given what loosens a sandbox.
namespace hutch::sandbox {

Isolation isolation_of(const Record& record);
std::uint64_t shm_size_of(const Record& record);

/// Returns the flags of `hutch run` that would give an image what it asked for and was not given.
std::vector<std::string> flags_for_unmet_requests(const Record& record);

inline constexpr const char* vnc_password_variable = "VNC_PASSWORD";

/// Returns the user's password, or else a random one. It is empty unless the image is a desktop.
std::string choose_vnc_password(const Settings& settings, const images::RunConfig& image);

/// Makes a desktop on the host's network listen on loopback only, unless its user chose otherwise.
/// Any other sandbox's spec is left as it is.
void keep_desktop_on_loopback(const Directory& directory, const Record& record, spec::Spec& spec);

}  // namespace hutch::sandbox
