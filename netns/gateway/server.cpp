#include "netns/gateway/server.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/io.hpp"
#include "base/text.hpp"
#include "netns/gateway/connection.hpp"
#include "netns/gateway/name_service.hpp"

namespace hutch::netns {
namespace {

/// A query beyond this limit is dropped, and its client retries.
constexpr std::size_t most_waiters_per_question = 128;

/// It is better for a connection to wait its turn than to fail for want of a descriptor, or for the
/// kernel to kill the gateway because the sandbox's memory has run out.
std::size_t most_threads(BorrowedFd memory_limit) {
  constexpr std::size_t memory_per_thread = 256 << 10;
  constexpr std::size_t descriptors_per_thread = 10;
  std::array<char, 32> text{};
  const ssize_t size = memory_limit ? ::pread(memory_limit.get(), text.data(), text.size(), 0) : 0;
  const auto bytes =
      parse_integer<std::size_t>(trim(std::string_view(text.data(), std::max<ssize_t>(size, 0))));
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  const auto affordable = std::min<std::size_t>(bytes.value_or(SIZE_MAX) / memory_per_thread,
                                                descriptors.rlim_cur / descriptors_per_thread);
  return std::clamp<std::size_t>(affordable, 16, 1024);
}

}  // namespace

Server::Server(Gateway& gateway, std::vector<Fd> sockets, Fd memory_limit)
    : gateway_(gateway),
      sockets_(std::move(sockets)),
      memory_limit_(std::move(memory_limit)),
      acceptor_(gateway.loop.events(), std::span(sockets_).subspan(1),
                [this](const std::shared_ptr<Acceptor::Attempt>& attempt) {
                  // If there is no room, the client sends its SYN again.
                  connections_.submit([this, attempt] { serve_connection(gateway_, *attempt); });
                }),
      connections_([this] { return most_threads(memory_limit_); }),
      lookups_([this] { return most_threads(memory_limit_); }),
      query_watch_(
          gateway.loop.events().when_readable(sockets_.front(), [this] { receive_query(); })),
      watchdog_watch_(gateway.loop.events().when_readable(
          gateway.watchdog.fd(), [this] { gateway_.watchdog.handle_events(); })) {
  gateway.loop.start();
}

void Server::receive_query() {
  std::array<char, dns::largest_datagram> message;
  SocketAddress client;
  socklen_t client_size = client.size();
  const ssize_t size = ::recvfrom(sockets_.front().get(), message.data(), message.size(), 0,
                                  client.get(), &client_size);
  const auto query = dns::parse_query(std::string_view(message.data(), std::max<ssize_t>(size, 0)));
  if (!query) {
    return;
  }
  const std::string question = query->question();
  const std::lock_guard lock(waiters_mutex_);
  if (!waiters_.contains(question) && !lookups_.submit([this, query] { answer(*query); })) {
    return;
  }
  if (std::vector<WaitingClient>& waiters = waiters_[question];
      waiters.size() < most_waiters_per_question) {
    waiters.push_back({client, *query});
  }
}

void Server::answer(const dns::Query& query) {
  std::string reply;
  try {
    reply = answer_query(gateway_, query);
  } catch (const std::exception&) {
    reply = dns::make_reply(query, dns::Outcome::failed);
  }
  std::unique_lock lock(waiters_mutex_);
  const auto waiters = waiters_.extract(query.question());
  lock.unlock();
  for (const WaitingClient& waiter : waiters.mapped()) {
    const std::string own = reply.size() > dns::largest_datagram
                                ? dns::make_truncated_reply(waiter.query)
                                : dns::adopt_reply(waiter.query, reply);
    ::sendto(sockets_.front().get(), own.data(), own.size(), 0, waiter.address.get(),
             waiter.address.size());
  }
}

}  // namespace hutch::netns
