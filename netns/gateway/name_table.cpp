#include "netns/gateway/name_table.hpp"

#include <utility>

#include "netns/address_plan.hpp"

namespace hutch::netns {
namespace {

/// All of the range but its first and last address.
constexpr std::uint32_t slot_count = (1U << (32 - name_addresses.prefix)) - 2;

}  // namespace

Ip NameTable::address_for(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = slots_.emplace(name, next_);
  if (is_new) {
    if (next_ < names_.size()) {
      slots_.erase(std::exchange(names_[next_], name));
    } else {
      names_.push_back(name);
    }
    next_ = (next_ + 1) % slot_count;
  }
  return name_addresses.first.plus(1 + entry->second);
}

std::optional<std::string> NameTable::name_at(const Ip& address) {
  const std::lock_guard lock(mutex_);
  const std::uint32_t slot = address.number() - name_addresses.first.number() - 1;
  return name_addresses.contains(address) && slot < names_.size() ? std::optional(names_[slot])
                                                                  : std::nullopt;
}

}  // namespace hutch::netns
