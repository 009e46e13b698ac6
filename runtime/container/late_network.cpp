#include "runtime/container/late_network.hpp"

#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <tuple>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch::container {
namespace {

/// This message carries the descriptor of the namespace.
struct Created {
  static constexpr std::string_view name = "created";
};

Fd open_socket() {
  return Fd(check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
}

}  // namespace

void create_network_namespace() {
  check(::unshare(CLONE_NEWNET), "create the sandbox's network namespace");
  ifreq request{.ifr_ifrn = {"lo"}};
  request.ifr_flags = IFF_UP;
  check(::ioctl(open_socket().get(), SIOCSIFFLAGS, &request), "bring loopback up");
  HUTCH_DEBUG("created the network namespace");
}

LateNetwork::LateNetwork(bool wanted) {
  if (wanted) {
    std::tie(creators_end_, joiners_end_) = make_socket_pair(SOCK_SEQPACKET);
  }
}

void LateNetwork::create() {
  if (!creators_end_) {
    return;
  }
  const Channel joiner(std::move(creators_end_), "the sandbox's new process");
  try {
    create_network_namespace();
    // A mount namespace that we have joined may lack /proc, so ask a socket for its namespace.
    const Fd network(check(::ioctl(open_socket().get(), SIOCGSKNS), "open the network namespace"));
    joiner.send(Created{}, {network});
  } catch (const std::exception&) {
    joiner.send_error(current_error());
  }
}

void LateNetwork::join() {
  if (!joiners_end_) {
    return;
  }
  creators_end_.reset();
  Message message = Channel(std::move(joiners_end_), "the creator of the network").receive();
  message.as<Created>();
  check(::setns(message.take_fd().get(), CLONE_NEWNET), "enter the network namespace");
}

}  // namespace hutch::container
