#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace hutch {

class Channel;

/// By convention, where a helper finds its channel.
inline constexpr int helper_channel_fd = 3;

/// The helper `name` in libexec/hutch, found by a relative path from the program or library that
/// holds this code. `$HUTCH_HELPER_DIR` overrides that.
std::string helper_path(std::string_view name);

/// Opens a program so that no process can rewrite it through /proc/PID/exe.
Fd open_sealed_program(const std::string& path);

/// The `main` of a helper that writes files. It calls `serve` with the channel to `parent`, and
/// sends any error there. A closed pipe or a file size limit gives an error instead of a signal.
int run_helper(std::string_view parent, const std::function<void(const Channel&)>& serve);

}  // namespace hutch
