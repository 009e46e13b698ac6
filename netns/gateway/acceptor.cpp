#include "netns/gateway/acceptor.hpp"

#include <netinet/in.h>
// This must follow libc's headers, whose types it would otherwise define again.
#include <linux/netfilter_ipv4.h>

#include <algorithm>
#include <thread>

#include "base/io.hpp"
#include "netns/kernel/packet_log.hpp"

namespace hutch::netns {
namespace {

using namespace std::chrono_literals;

/// The handshake stays on the sandbox's loopback, so it is nearly always over when `send` returns.
constexpr auto handshake_timeout = 2s;

std::optional<SocketAddress> original_destination(BorrowedFd client, int family) {
  SocketAddress address;
  socklen_t size = address.size();
  // The option has the same number at both levels.
  const int level = family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
  return ::getsockopt(client.get(), level, SO_ORIGINAL_DST, address.get(), &size) == 0
             ? std::optional(address)
             : std::nullopt;
}

}  // namespace

Acceptor::Attempt::Attempt(Acceptor& acceptor, Syn syn)
    : acceptor_(acceptor), syn_(std::move(syn)) {}

Acceptor::Attempt::~Attempt() {
  const std::lock_guard lock(acceptor_.mutex_);
  acceptor_.attempts_.erase(syn_.key());
}

void Acceptor::Attempt::note_transmission() const {
  // A client waits one second before its first retransmission, and then at most twice as long as
  // the last time.
  const auto age = std::chrono::steady_clock::now() - began_;
  timer_.expire_in(std::chrono::ceil<std::chrono::seconds>(2 * age + 1s));
}

Fd Acceptor::Attempt::accept() {
  const std::string packet = syn_.packet();
  std::unique_lock lock(acceptor_.mutex_);
  const auto place = acceptor_.accepting_.insert(acceptor_.accepting_.end(), this);
  lock.unlock();
  acceptor_.send(packet, destination().ip());
  if (acceptor_.families_.contains(destination().family())) {
    acceptor_.collect_client(destination().family());
  }
  lock.lock();
  collected_.wait_for(lock, handshake_timeout, [this] { return static_cast<bool>(client_); });
  acceptor_.accepting_.erase(place);
  return std::move(client_);
}

void Acceptor::Attempt::refuse() const {
  // If the client only seemed to have given up, its next SYN begins another attempt.
  if (!wait_for(timer_.fd(), POLLIN, 0ms)) {
    acceptor_.send(syn_.reset_packet(), syn_.source().ip());
  }
}

Acceptor::Acceptor(EventLoop& loop, std::span<const Fd> sockets, Handler on_attempt)
    : log_(sockets[0]),
      on_attempt_(std::move(on_attempt)),
      log_watch_(loop.when_readable(log_, [this] { read_syns(); })) {
  for (std::size_t index = 1; index + 1 < sockets.size(); index += 2) {
    const int version = SocketAddress::of(sockets[index]).family();
    set_relay_options(sockets[index]);
    avoid_pacing(sockets[index]);
    const auto collect = [this, version] {
      if (!collect_client(version)) {
        // Descriptors have run out, and some will be free again soon.
        std::this_thread::sleep_for(1ms);
      }
    };
    families_[version] = {sockets[index], sockets[index + 1],
                          loop.when_readable(sockets[index], collect)};
  }
}

void Acceptor::read_syns() {
  try {
    // If the kernel dropped a SYN from the log, the client retransmits it.
    (void)read_logged_packets(log_, [this](const LoggedPacket& logged) {
      if (auto syn = Syn::parse(logged.packet)) {
        if (const auto attempt = begin_attempt(std::move(*syn))) {
          on_attempt_(attempt);
        }
      }
    });
  } catch (const std::exception&) {
    // If we ran out of descriptors or memory, the client retransmits its SYN.
  }
}

std::shared_ptr<Acceptor::Attempt> Acceptor::begin_attempt(Syn syn) {
  const std::string key = syn.key();
  // An attempt takes the mutex as it ends, so this must outlive the lock.
  std::shared_ptr<Attempt> attempt;
  const std::lock_guard lock(mutex_);
  if (!attempts_.contains(key)) {
    attempt = std::make_shared<Attempt>(*this, std::move(syn));
    attempts_[key] = attempt.get();
  }
  attempts_.at(key)->note_transmission();
  return attempt;
}

void Acceptor::send(const std::string& packet, const Ip& to) const {
  if (const auto family = families_.find(to.family()); family != families_.end()) {
    const SocketAddress address(to, 0);
    ::sendto(family->second.raw.get(), packet.data(), packet.size(), 0, address.get(),
             address.size());
  }
}

bool Acceptor::collect_client(int version) {
  const BorrowedFd listener = families_.at(version).listener;
  Fd client(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!client) {
    return errno == EAGAIN;
  }
  // The redirect may have changed the client's port. That does not matter, because attempts for one
  // destination have all had the same verdict.
  const auto destination = original_destination(client, version);
  const std::lock_guard lock(mutex_);
  const auto taker = std::ranges::find_if(accepting_, [&](const Attempt* attempt) {
    return !attempt->client_ && attempt->destination() == destination;
  });
  if (taker == accepting_.end()) {
    reset_connection(client);
  } else {
    (*taker)->client_ = std::move(client);
    (*taker)->collected_.notify_one();
  }
  return true;
}

}  // namespace hutch::netns
