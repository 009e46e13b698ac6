#include "netns/relay/watchdog.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <array>

#include "base/error.hpp"

namespace hutch::netns {
namespace {

constexpr int seconds_between_probes = 1;
constexpr int most_unanswered_probes = 120;
/// A relay that sees the end of the server's stream sends it no more requests. So one that has not
/// yet passed on the client's FIN gets this long to catch up.
constexpr std::chrono::seconds grace_period{5};
/// This is about as long as the kernel tries to deliver what a closed socket has left.
constexpr int delivery_milliseconds = 120'000;

/// It fails only for a connection that has ended already.
void try_set(BorrowedFd socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

bool is_open_for_writing(BorrowedFd socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_state == TCP_ESTABLISHED || info.tcpi_state == TCP_CLOSE_WAIT;
}

}  // namespace

Watchdog::Guard::Guard(Watchdog& watchdog, BorrowedFd client, BorrowedFd server, Sign sign)
    : watchdog_(watchdog), client_(client), server_(server) {
  const std::lock_guard lock(watchdog_.mutex_);
  key_ = ++watchdog_.last_key_;
  if (!arm(EPOLL_CTL_ADD, client_, sign == Sign::hang_up ? EPOLLRDHUP : EPOLLIN)) {
    fail_errno("watch a connection");
  }
  watchdog_.guards_[key_] = this;
}

Watchdog::Guard::~Guard() {
  const std::lock_guard lock(watchdog_.mutex_);
  (void)arm(EPOLL_CTL_DEL, client_, 0);
  watchdog_.guards_.erase(key_);
}

bool Watchdog::Guard::has_client_gone() const {
  const std::lock_guard lock(watchdog_.mutex_);
  return has_client_gone_;
}

bool Watchdog::Guard::arm(int operation, BorrowedFd source, std::uint32_t events) const {
  epoll_event event{.events = events | EPOLLONESHOT, .data = {.u64 = key_}};
  return ::epoll_ctl(watchdog_.epoll_.get(), operation, source.get(), &event) == 0;
}

void Watchdog::Guard::on_event(std::uint32_t events) {
  if (events == EPOLLRDHUP) {
    try_set(client_, IPPROTO_TCP, TCP_KEEPIDLE, seconds_between_probes);
    try_set(client_, IPPROTO_TCP, TCP_KEEPINTVL, seconds_between_probes);
    try_set(client_, IPPROTO_TCP, TCP_KEEPCNT, most_unanswered_probes);
    try_set(client_, SOL_SOCKET, SO_KEEPALIVE, 1);
    // A hang-up is reported without being asked for.
    (void)arm(EPOLL_CTL_MOD, client_, 0);
    return;
  }
  if (!grace_ && is_open_for_writing(server_) && try_begin_grace()) {
    return;
  }
  has_client_gone_ = true;
  try_set(server_, IPPROTO_TCP, TCP_USER_TIMEOUT, delivery_milliseconds);
  ::shutdown(server_.get(), SHUT_RD);
}

bool Watchdog::Guard::try_begin_grace() noexcept {
  try {
    grace_.emplace().expire_in(grace_period);
    return arm(EPOLL_CTL_ADD, grace_->fd(), EPOLLIN);
  } catch (const std::exception&) {
    return false;
  }
}

Watchdog::Watchdog() : epoll_(check(::epoll_create1(EPOLL_CLOEXEC), "watch connections")) {}

void Watchdog::handle_events() {
  std::array<epoll_event, 64> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  const std::lock_guard lock(mutex_);
  for (int index = 0; index < count; ++index) {
    const epoll_event event = events.at(index);
    const std::uint64_t key = event.data.u64;
    if (const auto guard = guards_.find(key); guard != guards_.end()) {
      guard->second->on_event(event.events);
    }
  }
}

}  // namespace hutch::netns
