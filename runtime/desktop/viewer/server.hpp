#pragma once

#include "base/channel.hpp"

namespace hutch::desktop::viewer {

/// Serves what `starter` asks for, until the sandbox stops.
void run(Channel& starter);

}  // namespace hutch::desktop::viewer
