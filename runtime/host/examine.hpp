#pragma once

#include <string>

#include "runtime/host/report.hpp"

namespace hutch::host {

/// Tries every feature for the calling user and the store `root`, which need not exist. The trials
/// use a temporary directory in the store, or else in its nearest ancestor.
Report examine(const std::string& root);

}  // namespace hutch::host
