#include <algorithm>

#include "base/error.hpp"
#include "runtime/supervisor/supervisor.hpp"

// Publishes and closes the ports of a running sandbox.
namespace hutch::sandbox {

netns::Port Supervisor::publish(const protocol::Publish& request) {
  const auto known = std::ranges::find_if(state_.ports, [&](const netns::Port& one) {
    return request.is_exact ? one.satisfies(request.port) : one.has_guest_of(request.port);
  });
  if (known != state_.ports.end()) {
    return *known;
  }
  netns::check_port_count(state_.ports.size() + 1);
  netns::Port port = forwarder_->add(request.port);
  // `host_port` stays the last.
  const auto listed =
      state_.ports.insert(state_.ports.end() - (record_.settings.host_port ? 1 : 0), port);
  try {
    forwarder_->start(netns::Namespace::of_process(container_->pid()), state_.link);
    directory_.write_state(state_);
  } catch (const Error&) {
    // No port may be open that a client cannot list.
    state_.ports.erase(listed);
    forwarder_->remove(port);
    throw;
  }
  return port;
}

void Supervisor::unpublish(const netns::Port& unwanted) {
  if (const auto& fixed = record_.settings.host_port; fixed && fixed->has_guest_of(unwanted)) {
    fail(ErrorCode::conflict, "port {} is the host_port of the sandbox {}, and stays while it runs",
         unwanted.guest, quote(record_.name));
  }
  const auto is_unwanted = [&](const netns::Port& one) { return one.has_guest_of(unwanted); };
  for (const netns::Port& port : state_.ports) {
    if (is_unwanted(port)) {
      forwarder_->remove(port);
    }
  }
  std::erase_if(state_.ports, is_unwanted);
  directory_.write_state(state_);
}

}  // namespace hutch::sandbox
