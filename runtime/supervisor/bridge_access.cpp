#include "runtime/supervisor/bridge_access.hpp"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/spawn.hpp"
#include "runtime/container/children.hpp"
#include "runtime/sandbox/state/protocol.hpp"

// The helper's requests are a BridgeHolder, and a BridgePort that comes with the bridge's
// namespace. If that also comes with a sandbox's, the port is plugged, and otherwise it is
// unplugged.
namespace hutch::sandbox {
namespace {

/// To enter a network namespace, the helper would have to enter its user namespace, which cannot
/// be undone. So a child does that.
netns::Netlink open_netlink_by_child(BorrowedFd network) {
  auto ends = Channel::open_to("the process that enters a network");
  const Child child = [&] {
    const Channel parent(std::move(ends.second), "the helper for networks");
    return Child(container::fork_process({}, parent, [&] {
      const Fd owner(check(::ioctl(network.get(), NS_GET_USERNS), "find the owner of a network"));
      check(::setns(owner.get(), CLONE_NEWUSER), "enter the user namespace of a network");
      check(::setns(network.get(), CLONE_NEWNET), "enter a network");
      const netns::Netlink netlink;
      parent.send(protocol::Done{}, {netlink.fd()});
    }));
  }();
  return netns::Netlink(ends.first.receive().take_fd());
}

void serve_bridge_request(const Channel& supervisor, Message request) {
  if (request.is<netns::BridgeHolder>()) {
    const auto bridge = request.as<netns::BridgeHolder>().try_open();
    return bridge ? supervisor.send(protocol::Done{}, {bridge->fd()})
                  : supervisor.send(protocol::Done{});
  }
  const auto port = request.as<netns::BridgePort>();
  const netns::Netlink bridge = open_netlink_by_child(request.take_fd());
  if (request.fds.empty()) {
    netns::unplug(bridge, port);
  } else {
    const Fd sandbox = request.take_fd();
    netns::plug(bridge, open_netlink_by_child(sandbox), sandbox, port);
  }
  supervisor.send(protocol::Done{});
}

}  // namespace

std::optional<netns::Namespace> BridgeAccess::try_open(const netns::BridgeHolder& holder) const {
  if (!helper_) {
    return holder.try_open();
  }
  helper_->send(holder);
  Message answer = await_answer();
  return answer.fds.empty() ? std::nullopt : std::optional(netns::Namespace(answer.take_fd()));
}

void BridgeAccess::plug(const netns::Namespace& bridge, const netns::Namespace& sandbox,
                        const netns::BridgePort& port) const {
  if (!helper_) {
    return netns::plug(open_netlink_in(bridge), open_netlink_in(sandbox), sandbox.fd(), port);
  }
  const netns::Netlink inside = open_netlink_in(sandbox);
  const std::string interface = first_free_interface(inside);
  try {
    helper_->send(port, {bridge.fd(), sandbox.fd()});
    (void)await_answer();
  } catch (const Error&) {
    // A helper that was killed may have left half a veth, whose route would hide the next one's.
    delete_veth(inside, interface);
    throw;
  }
}

void BridgeAccess::unplug(const netns::Namespace& bridge, const netns::BridgePort& port) const {
  if (!helper_) {
    return netns::unplug(open_netlink_in(bridge), port);
  }
  helper_->send(port, {bridge.fd()});
  (void)await_answer();
}

Message BridgeAccess::await_answer() const {
  if (!wait_for(helper_->fd(), POLLIN, std::chrono::seconds(30))) {
    // A late answer must not pass for that of the next request.
    ::shutdown(helper_->fd().get(), SHUT_RDWR);
    fail(ErrorCode::timed_out, "the helper for networks does not answer");
  }
  return helper_->receive();
}

void serve_bridges(const Channel& supervisor) {
  ::prctl(PR_SET_NAME, "hutch-networks");
  while (auto request = supervisor.try_receive()) {
    try {
      serve_bridge_request(supervisor, std::move(*request));
    } catch (const std::exception&) {
      supervisor.send_error(current_error());
    }
  }
}

}  // namespace hutch::sandbox
