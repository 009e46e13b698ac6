#include "runtime/docker/server.hpp"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "runtime/docker/http_connection.hpp"
#include "runtime/docker/listener.hpp"
#include "runtime/docker/routes.hpp"

namespace hutch::docker {
namespace {

void send_error(HttpConnection& connection, const Error& error) {
  HUTCH_DEBUG("answering {}: {}", http_status_of(error), error.message());
  Response(connection).send_json(http_status_of(error), {{"message", error.message()}});
}

/// Returns false if the connection cannot take another request.
bool serve_request(const Engine& engine, HttpConnection& connection) {
  Response response(connection);
  const auto report = [&](const Error& error) {
    if (response.has_begun()) {
      throw;
    }
    send_error(connection, error);
  };
  try {
    std::optional<Request> request = connection.read_request();
    if (!request) {
      return false;
    }
    HUTCH_DEBUG("received {} {}", request->method(), request->path());
    dispatch(engine, *request, response);
  } catch (const Error& error) {
    report(error);
  } catch (const std::exception&) {
    report(current_error());
  }
  return connection.finish();
}

/// Serves the requests that have begun to arrive. Returns false if the connection must be closed.
bool serve_client(const Engine& engine, BorrowedFd socket) {
  const InterruptScope until_hang_up(HangUpCheck{socket});
  try {
    HttpConnection connection(socket);
    while (serve_request(engine, connection)) {
      if (!connection.has_unread_bytes()) {
        return true;
      }
    }
  } catch (const std::exception&) {
    HUTCH_DEBUG("closing a connection: {}", current_error().message());
  }
  return false;
}

/// This cannot block for long, since the socket is new and the answer is short.
void turn_away(BorrowedFd socket, const StatusError& reason) {
  try {
    HttpConnection connection(socket);
    send_error(connection, reason);
  } catch (const Error&) {
    // The client has gone.
  }
}

/// The socket's mode says the same, but anyone who owns the file can change that.
bool is_from_owner(BorrowedFd socket) {
  const uid_t user = peer_of(socket).uid;
  return user == ::geteuid() || user == 0;
}

}  // namespace

Server::Server(Engine engine)
    : engine_(std::move(engine)),
      changes_(check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd")) {}

void Server::run(BorrowedFd listener, BorrowedFd stop, Timeout idle_timeout) {
  set_nonblocking(listener);
  // Without a free descriptor, the listener is left alone until a connection has ended.
  for (bool can_accept = true;;) {
    const bool has_clients = collect_connections() > 0;
    std::vector<pollfd> sources = {
        {stop.get(), POLLIN}, {changes_.get(), POLLIN}, {can_accept ? listener.get() : -1, POLLIN}};
    const std::size_t first_client = sources.size();
    for (const Fd& socket : idle_) {
      sources.push_back({socket.get(), POLLIN});
    }
    if (!wait_for_any(sources, has_clients ? Timeout() : idle_timeout) || sources[0].revents != 0) {
      return;
    }
    for (std::size_t index = first_client; index < sources.size(); ++index) {
      if (sources[index].revents != 0) {
        start_thread(std::move(idle_[index - first_client]));
      }
    }
    std::erase_if(idle_, [](const Fd& socket) { return !socket; });
    can_accept = sources[2].revents == 0 || accept_client(listener);
  }
}

bool Server::accept_client(BorrowedFd listener) {
  Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket && errno != EMFILE && errno != ENFILE) {
    return true;
  }
  if (socket && !is_from_owner(socket)) {
    turn_away(socket, {403, "only the user who started this server may use it"});
    return true;
  }
  if (!socket || collect_connections() >= most_connections) {
    // An HTTP client expects that an idle connection may be closed, and makes another.
    if (!idle_.empty()) {
      idle_.pop_front();
    } else if (socket) {
      turn_away(socket, {503, fmt::format("the server is at its limit of {} requests at a time",
                                          most_connections)});
      return true;
    } else {
      return false;
    }
  }
  if (socket) {
    idle_.push_back(std::move(socket));
  }
  return true;
}

void Server::start_thread(Fd socket) {
  // The lock keeps the thread from handing the socket back before it is listed.
  const std::lock_guard lock(mutex_);
  const int number = socket.get();
  try {
    std::thread([this, own = std::move(socket)]() mutable {
      const bool is_reusable = serve_client(engine_, own);
      hand_back(std::move(own), is_reusable);
    }).detach();
    busy_.insert(number);
  } catch (const std::system_error& error) {
    HUTCH_DEBUG("closing a connection that can get no thread: {}", error.what());
  }
}

void Server::hand_back(Fd socket, bool is_reusable) {
  const std::lock_guard lock(mutex_);
  busy_.erase(socket.get());
  if (is_reusable) {
    handed_back_.push_back(std::move(socket));
  }
  socket = Fd();
  ::eventfd_write(changes_.get(), 1);
  has_changed_.notify_all();
}

std::size_t Server::collect_connections() {
  const std::lock_guard lock(mutex_);
  eventfd_t count = 0;
  ::eventfd_read(changes_.get(), &count);
  std::ranges::move(handed_back_, std::back_inserter(idle_));
  handed_back_.clear();
  return idle_.size() + busy_.size();
}

void Server::finish() {
  std::unique_lock lock(mutex_);
  for (const int socket : busy_) {
    ::shutdown(socket, SHUT_RDWR);
  }
  // A request that is cut short is like a command that is killed, and the next one cleans up.
  has_changed_.wait_for(lock, std::chrono::seconds(5), [this] { return busy_.empty(); });
}

}  // namespace hutch::docker
