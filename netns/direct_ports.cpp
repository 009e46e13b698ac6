#include "netns/direct_ports.hpp"

#include <linux/netlink.h>

#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "netns/routing.hpp"

namespace hutch::netns {
namespace {

/// Each packet is compared with each of them in turn.
constexpr std::size_t most_direct_ports = 16;

/// A connection that the kernel fails to pass on is a second late. These keep that rare.
constexpr std::chrono::seconds pause_after_refusal{1};
constexpr std::chrono::minutes pause_after_failure{1};

constexpr std::chrono::milliseconds drain_interval{50};

bool any_connection(const OpenConnection& /*connection*/) {
  return true;
}

}  // namespace

DirectPorts::DirectPorts(EventLoop& loop, const Namespace& sandbox, Link link)
    : loop_(loop), sandbox_(sandbox), link_(std::move(link)) {}

void DirectPorts::offer(const Port& port, const Ip& address) {
  if (Clock::now() < resumes_at_) {
    return;
  }
  // A reply shows only the sandbox's port, so that can stand for only one of the host's.
  const auto known = std::ranges::find(ports_, port.guest, &DirectPort::guest);
  if (known == ports_.end() && ports_.size() < most_direct_ports) {
    ports_.push_back({address, port.host, port.guest});
    apply();
  } else if (known != ports_.end() && !std::exchange(known->is_accepting, true)) {
    apply();
  }
}

void DirectPorts::remove(const Port& port) {
  const auto known = std::ranges::find_if(ports_, [&](const DirectPort& one) {
    return !port.udp && one.host == port.host && one.guest == port.guest;
  });
  if (known == ports_.end()) {
    return;
  }
  // The resets must leave while the rules still pass them.
  known->is_accepting = false;
  apply();
  reset([&](const OpenConnection& connection) { return connection.port == port.guest; });
  std::erase_if(ports_, [&](const DirectPort& one) { return one.guest == port.guest; });
  apply();
}

void DirectPorts::stop(std::chrono::milliseconds timeout) {
  resumes_at_ = Clock::time_point::max();
  stop_accepting();
  drain(Clock::now() + timeout);
}

bool DirectPorts::try_rest() {
  if (has_any(any_connection)) {
    return false;
  }
  // The log may pass over a connection, and so cannot be trusted to wake a sandbox.
  stop_accepting();
  return !has_any(any_connection);
}

void DirectPorts::apply() {
  try {
    if (!log_watch_) {
      log_watch_ = loop_.when_readable(log_.emplace().fd(), [this] { read_log(); });
    }
    const nft::Table table = direct_table(link_, ports_, log_.value().group());
    if (netfilter_) {
      nft::replace_rules(*netfilter_, table);
    } else {
      nft::create(netfilter_.emplace(NETLINK_NETFILTER), {table});
    }
    HUTCH_DEBUG("the kernel accepts connections for {} ports",
                std::ranges::count(ports_, true, &DirectPort::is_accepting));
  } catch (const Error& error) {
    // A port that was closed must not stay open, so all the rules go.
    HUTCH_DEBUG("left all ports to the relay: {}", error.message());
    netfilter_.reset();
    ports_.clear();
    resumes_at_ = std::max(resumes_at_, Clock::now() + pause_after_failure);
  }
}

void DirectPorts::read_log() {
  // If the kernel dropped a note, the next connection causes another.
  (void)read_logged_packets(log_.value().fd(), [this](const LoggedPacket& logged) {
    was_used_ = true;
    if (logged.note != direct_note::used) {
      const bool was_refused = logged.note == direct_note::refused;
      resumes_at_ = std::max(
          resumes_at_, Clock::now() + (was_refused ? pause_after_refusal : pause_after_failure));
      stop_accepting();
    }
  });
}

void DirectPorts::stop_accepting() {
  if (std::ranges::any_of(ports_, &DirectPort::is_accepting)) {
    std::ranges::for_each(ports_, [](DirectPort& port) { port.is_accepting = false; });
    apply();
  }
}

void DirectPorts::drain(Clock::time_point deadline) {
  drain_timer_.reset();
  const auto is_sending = [](const OpenConnection& connection) { return connection.is_sending; };
  if (Clock::now() >= deadline) {
    reset(is_sending);
  } else if (has_any(is_sending)) {
    drain_timer_ = loop_.after(drain_interval, [this, deadline] { drain(deadline); });
  }
}

bool DirectPorts::has_any(const ConnectionTest& test) const {
  bool found = false;
  with_own(test, [&](const ConnectionTest& own) { found = has_tcp_connection(own); });
  return found;
}

void DirectPorts::reset(const ConnectionTest& test) const {
  with_own(test, abort_connections);
}

void DirectPorts::with_own(const ConnectionTest& test,
                           const std::function<void(const ConnectionTest&)>& use) const {
  if (ports_.empty()) {
    return;
  }
  const auto visit = [&] {
    const Netlink guest;
    const Ip host = host_address_of(link_);
    const int veth = interface_towards(guest, host);
    use([&](const OpenConnection& one) {
      return one.is_tcp && std::ranges::count(ports_, one.port, &DirectPort::guest) > 0 &&
             one.peer != host && test(one) && interface_towards(guest, one.peer) == veth;
    });
  };
  try {
    sandbox_.visit(visit);
  } catch (const std::exception& error) {
    // A client that is not reset here gets a reset from the host, when it next sends.
    HUTCH_DEBUG("cannot see to the connections of direct ports: {}", error.what());
  }
}

}  // namespace hutch::netns
