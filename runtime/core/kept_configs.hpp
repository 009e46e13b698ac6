#pragma once

#include <string>
#include <string_view>

#include "base/store_directory.hpp"

// Configs that a store keeps, so that a key can be passed around in place of their secrets.
namespace hutch::kept_configs {

/// `home` is the directory of a store, or of a sandbox.
std::string keep(BorrowedFd home, std::string_view text);
std::string read(BorrowedFd home, const std::string& key);
void remove_all(const StoreDirectory& store);

}  // namespace hutch::kept_configs
