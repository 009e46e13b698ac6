#include "netns/gateway/name_table.hpp"

#include "netns/address_plan.hpp"
#include "netns/gateway/wire.hpp"

namespace hutch::netns {
namespace {

/// All of the range but its first and last address.
constexpr std::uint32_t slot_count = (1U << (32 - name_addresses.prefix)) - 2;

std::uint64_t number_of(const Ip& address) {
  return WireReader(address.bytes()).number(4);
}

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
  const std::uint64_t slot = number_of(address) - number_of(name_addresses.first) - 1;
  return name_addresses.contains(address) && slot < names_.size() ? std::optional(names_[slot])
                                                                  : std::nullopt;
}

}  // namespace hutch::netns
