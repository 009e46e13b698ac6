#pragma once

#include "runtime/sandbox/state/store.hpp"

namespace hutch::sandbox {

/// A rollback is decided when this appears in the sandbox's directory, with the trees to come.
inline constexpr const char* rollback_directory = "rollback";

/// Puts them in place, if one is. The caller holds the lock, and the sandbox is not running.
void finish_rollback(const Store& store, const Directory& directory, const Record& record);
bool is_rolling_back(const Directory& directory);

}  // namespace hutch::sandbox
