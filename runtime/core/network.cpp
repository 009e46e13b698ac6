#include "runtime/sandbox/plan/network.hpp"

#include "runtime/core/guarded.hpp"
#include "runtime/core/impl.hpp"

namespace hutch {

Result<void> Sandbox::change_network(const NetworkChange& change) const {
  return guarded([&] { impl_->handle.update({.network = change}); });
}

Result<std::vector<NetworkEvent>> Sandbox::net_log() const {
  return guarded([&] {
    std::vector<NetworkEvent> events;
    read_network_log(impl_->handle, false,
                     [&](const NetworkEvent& event) { events.push_back(event); });
    return events;
  });
}

}  // namespace hutch
