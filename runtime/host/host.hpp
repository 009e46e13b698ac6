#pragma once

#include <string>

#include "base/store_directory.hpp"
#include "hutch/host.hpp"

namespace hutch::host {

/// Tries every feature for the calling user and the store `root`, which need not exist. The trials
/// use a temporary directory in the store, or else in its nearest ancestor.
HostReport run_doctor(const std::string& root);

/// Kills a store's sandboxes and deletes all that is in it, damaged or not. It waits for pulls and
/// loads. If it is interrupted, what is left is still a store. On a disk that has failed, the
/// files stay, for the caller to delete with the disk.
void empty_store(const StoreDirectory& store);

}  // namespace hutch::host
