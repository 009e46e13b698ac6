#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace hutch {

class Channel;

/// Every helper gets the channel to its parent as this descriptor.
inline constexpr int helper_channel_fd = 3;

/// Returns the path of a helper in libexec/hutch, which is found relative to the program or library
/// that holds this code. `$HUTCH_HELPER_DIR` overrides that directory.
std::string helper_path(std::string_view name);

/// Opens a program so that no process can rewrite it through /proc/PID/exe.
Fd open_sealed_program(const std::string& path);

/// The `main` of a helper that writes files. It calls `serve` with the channel to `parent`, and
/// sends any error there. A closed pipe or a file size limit gives an error instead of a signal.
int run_helper(std::string_view parent, const std::function<void(const Channel&)>& serve);

}  // namespace hutch
