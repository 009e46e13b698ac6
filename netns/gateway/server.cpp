#include "netns/gateway/server.hpp"

#include <algorithm>
#include <thread>

#include "base/io.hpp"
#include "netns/gateway/connection.hpp"
#include "netns/gateway/name_service.hpp"
#include "netns/sockets.hpp"

namespace hutch::netns {
namespace {

using namespace std::chrono_literals;
using Job = std::function<void()>;

}  // namespace

void Server::Crew::start(const std::function<Job()>& prepare) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return busy_ < most_; });
  ++busy_;
  lock.unlock();
  try {
    std::thread([this, job = prepare()]() mutable {
      try {
        std::exchange(job, {})();
      } catch (const std::exception&) {
        // The client sees its connection close, or asks again.
      }
      leave();
    }).detach();
  } catch (const std::exception&) {
    leave();
    // Descriptors or threads may have run out, and some will be free again soon.
    std::this_thread::sleep_for(10ms);
  }
}

void Server::Crew::leave() {
  const std::lock_guard lock(mutex_);
  --busy_;
  changed_.notify_all();
}

void Server::Crew::await_idle(std::chrono::milliseconds patience,
                              const std::function<bool()>& is_quiet) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return busy_ == 0 && is_quiet(); });
}

Server::Server(Gateway& gateway, std::vector<Fd> sockets)
    : gateway_(gateway), sockets_(std::move(sockets)) {
  std::thread([this] { receive_queries(sockets_.at(0)); }).detach();
  for (const BorrowedFd listener : std::span(sockets_).subspan(1)) {
    std::thread([this, listener] { accept_connections(listener); }).detach();
  }
}

void Server::drain(std::chrono::milliseconds patience) {
  connections_.await_idle(patience, [this] {
    return std::ranges::none_of(std::span(sockets_).subspan(1), [](BorrowedFd listener) {
      return wait_for(listener, POLLIN, 0ms);
    });
  });
}

void Server::accept_connections(BorrowedFd listener) {
  while (wait_for(listener, POLLIN)) {
    connections_.start([&]() -> Job {
      const auto client = std::make_shared<Fd>(check(
          ::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK), "accept"));
      return [this, client] { serve_connection(gateway_, std::move(*client)); };
    });
  }
}

void Server::receive_queries(BorrowedFd socket) {
  while (wait_for(socket, POLLIN)) {
    queries_.start([&]() -> Job {
      std::string message(dns::largest_datagram, '\0');
      SocketAddress client;
      socklen_t size = client.size();
      message.resize(
          check(::recvfrom(socket.get(), message.data(), message.size(), 0, client.get(), &size),
                "receive"));
      return [this, socket, client, message] {
        if (const auto query = dns::parse_query(message)) {
          std::string reply = answer_query(gateway_, *query);
          if (reply.size() > dns::largest_datagram) {
            reply = dns::make_truncated_reply(*query);
          }
          ::sendto(socket.get(), reply.data(), reply.size(), 0, client.get(), client.size());
        }
      };
    });
  }
}

}  // namespace hutch::netns
