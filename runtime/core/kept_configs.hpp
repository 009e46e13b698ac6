#pragma once

#include <string>
#include <string_view>

#include "base/store_directory.hpp"

// Configs that a store keeps, so that a key can be passed around in place of their secrets.
namespace hutch::kept_configs {

std::string keep(const StoreDirectory& store, std::string_view text);
std::string read(const StoreDirectory& store, const std::string& key);
void remove_all(const StoreDirectory& store);

}  // namespace hutch::kept_configs
