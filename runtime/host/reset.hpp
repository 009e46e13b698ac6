#pragma once

#include "base/store_directory.hpp"

namespace hutch::host {

/// Kills a store's sandboxes and deletes all that is in it, damaged or not. It waits for pulls and
/// loads. If it is interrupted, what is left is still a store.
void empty_store(const StoreDirectory& store);

}  // namespace hutch::host
