#include "tests/integration/support/tcp.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <cstdint>

#include "base/error.hpp"
#include "base/io.hpp"
#include "tests/support/subprocess.hpp"

namespace hutch::test {
namespace {

Fd make_socket() {
  Fd socket(check(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket"));
  const timeval limit{.tv_sec = test_timeout.count()};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    check(::setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit), "set a limit");
  }
  return socket;
}

}  // namespace

Listener::Listener() : socket_(make_socket()) {
  check(::listen(socket_.get(), 1), "listen");
}

int Listener::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  check(::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size), "find a port");
  return ntohs(address.sin_port);
}

bool Listener::was_called() const {
  return wait_for(socket_, POLLIN, std::chrono::milliseconds(0));
}

Fd try_connect(int port, const std::string& address) {
  const sockaddr_in target{.sin_family = AF_INET,
                           .sin_port = htons(static_cast<std::uint16_t>(port)),
                           .sin_addr = {::inet_addr(address.c_str())}};
  Fd socket = make_socket();
  const int result =
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&target), sizeof target);
  if (result < 0 && errno == ECONNREFUSED) {
    return {};
  }
  check(result, "connect to {}:{}", address, port);
  return socket;
}

std::string ask(int port, std::string_view request, const std::string& address) {
  const Fd socket = try_connect(port, address);
  if (!socket) {
    fail(ErrorCode::failed, "nothing listens on {}:{}", address, port);
  }
  send_all(socket, request);
  check(::shutdown(socket.get(), SHUT_WR), "half-close a connection");
  return read_all(socket, SIZE_MAX);
}

}  // namespace hutch::test
