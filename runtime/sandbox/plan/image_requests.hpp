#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/sandbox/state/record.hpp"

// What a sandbox gets because its image's labels ask for it. The user's own choice always wins, and
// only a trusted image is given what loosens a sandbox.
namespace hutch::sandbox {

Isolation isolation_of(const Record& record);
std::uint64_t shm_size_of(const Record& record);

/// The flags of `hutch run` that would give an image what it asked for in vain.
std::vector<std::string> flags_for_unmet_requests(const Record& record);

inline constexpr const char* vnc_password_variable = "VNC_PASSWORD";

/// The user's own, or else a random one. Empty unless the image is a desktop.
std::string choose_vnc_password(const Settings& settings, const images::RunConfig& image);

}  // namespace hutch::sandbox
