#include "runtime/sandbox/state/waiting_clients.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"

namespace hutch::sandbox {
namespace {

/// Each client has a file with its request here, and then a socket.
constexpr const char* waiting_directory = "waiting";

std::string waiting_socket_of(const std::string& request_file) {
  return request_file + ".socket";
}

}  // namespace

WaitingRequest::WaitingRequest(const Directory& sandbox, const protocol::Attach& request)
    : directory_(ensure_directory(sandbox.fd(), waiting_directory, 0700)), name_(random_hex(16)) {
  replace_file(directory_, name_, encode_message(request), Durability::cached);
  listener_ = listen_in(directory_, waiting_socket_of(name_), SOCK_SEQPACKET | SOCK_NONBLOCK);
}

WaitingRequest::~WaitingRequest() {
  ::unlinkat(directory_.get(), waiting_socket_of(name_).c_str(), 0);
  ::unlinkat(directory_.get(), name_.c_str(), 0);
}

std::optional<Channel> WaitingRequest::try_accept() const {
  Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket && errno != EAGAIN) {
    fail_errno("accept the sandbox's supervisor");
  }
  return socket ? std::optional(Channel(std::move(socket), "the sandbox's supervisor"))
                : std::nullopt;
}

std::vector<WaitingClient> connect_to_waiting_clients(const Directory& sandbox) {
  std::vector<WaitingClient> clients;
  const Fd directory = try_open_file(sandbox.fd(), waiting_directory, O_RDONLY | O_DIRECTORY);
  for (const std::string& name :
       directory ? list_directory(directory) : std::vector<std::string>()) {
    Fd socket = try_connect_in(directory, waiting_socket_of(name), SOCK_SEQPACKET | SOCK_NONBLOCK);
    if (const auto request = socket ? try_read_file(directory, name) : std::nullopt) {
      clients.push_back(
          {Channel(std::move(socket), "a client"), decode_message<protocol::Attach>(*request)});
    }
  }
  return clients;
}

}  // namespace hutch::sandbox
