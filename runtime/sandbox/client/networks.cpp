#include "runtime/sandbox/client/networks.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/spawn.hpp"
#include "netns/networks.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network.hpp"

namespace hutch::sandbox {
namespace {

/// Returns false if the sandbox is not running, or stops before it answers.
bool try_change_running(const Handle& sandbox, const MembershipChange& change) {
  const std::optional<Channel> supervisor = sandbox.try_connect();
  if (!supervisor) {
    return false;
  }
  const Fd gateway = open_gateway_program();
  const Fd helper = start_bridge_helper();
  std::vector<BorrowedFd> fds = {gateway};
  if (helper) {
    fds.emplace_back(helper);
  }
  return unless_disconnected([&] {
    supervisor->send(protocol::ChangeMembership{change, gateway_environment()}, fds);
    supervisor->expect<protocol::Done>();
  });
}

/// A supervisor has other clients to serve, so it is we who wait for a network's lock.
bool try_change_when_unlocked(const Handle& sandbox, const MembershipChange& change) {
  const netns::Networks networks(sandbox.store().directory());
  while (true) {
    if (const auto network =
            change.attachment.id.empty() ? std::nullopt : networks.try_open(change.attachment.id)) {
      (void)network->lock();
    }
    try {
      return try_change_running(sandbox, change);
    } catch (const Error& error) {
      if (!change.connects || !netns::is_about_busy_network(error)) {
        throw;
      }
    }
  }
}

}  // namespace

Fd open_gateway_program() {
  return open_file(current_directory, helper_path("hutch-gateway"), O_PATH);
}

std::vector<std::string> gateway_environment() {
  std::vector<std::string> variables;
  for (const char* name : {"SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    if (const char* path = std::getenv(name); path != nullptr && *path != '\0') {
      variables.push_back(fmt::format("{}={}", name, std::filesystem::absolute(path).string()));
    }
  }
  return variables;
}

Fd start_bridge_helper() {
  if (::geteuid() == 0) {
    return {};
  }
  auto ends = Channel::open_to("the helper for networks");
  Child parent = spawn({.argv = {"hutch-networks"},
                        .fds = {{}, {}, {}, ends.second},
                        .environment = std::vector<std::string>(),
                        .new_session = true,
                        .path = helper_path("hutch-supervisor")});
  ends.second.reset();
  ends.first.send(protocol::ServeBridges{});
  parent.wait();
  return duplicate(ends.first.fd());
}

void change_membership(const Handle& sandbox, const MembershipChange& change) {
  while (!try_change_when_unlocked(sandbox, change)) {
    if (const Handle::Locked locked = sandbox.lock(); !locked.running) {
      return locked.directory.write_record(with_membership(locked.record, change));
    }
  }
}

std::optional<protocol::ChangeNetwork> plan_network_change(const Handle& sandbox,
                                                           const Change& change) {
  const NetworkChange network = change.network.value_or(NetworkChange{});
  if (!network.mode && !network.allow_package_managers && network.allow_local_ports.empty()) {
    return std::nullopt;
  }
  protocol::ChangeNetwork request{.change = change, .gateway_environment = gateway_environment()};
  if (network.allow_package_managers.value_or(false)) {
    Record changed = sandbox.current_record().with(change);
    resolve_package_hosts(changed);
    request.host_mirrors = changed.host_mirrors;
  }
  return request;
}

bool try_change_network(const Handle& sandbox, const protocol::ChangeNetwork& request) {
  const std::optional<Channel> supervisor = sandbox.try_connect();
  return supervisor && unless_disconnected([&] {
           const Fd gateway = open_gateway_program();
           supervisor->send(request, {gateway});
           supervisor->expect<protocol::Done>();
         });
}

}  // namespace hutch::sandbox
