#include "base/channel.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"

// A packet is a name, a separator and a body. A body too large for a packet, such as a long
// command line, travels as a file in memory: the last descriptor, with another separator.
namespace hutch {
namespace {

constexpr char body_follows = ':';
constexpr char body_attached = '@';
constexpr std::size_t largest_inline_body = 16 << 10;
constexpr std::size_t largest_packet = largest_inline_body + 256;
constexpr std::size_t largest_body = 64 << 20;
constexpr std::size_t most_fds = 16;
constexpr std::string_view error_name = "error";

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(most_fds * sizeof(int))> bytes{};
};

std::vector<Fd> fds_in(msghdr& header) {
  std::vector<Fd> fds;
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights != nullptr && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
    for (std::size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + offset, sizeof fd);
      fds.emplace_back(fd);
    }
  }
  return fds;
}

bool has_error_waiting(BorrowedFd socket) {
  std::array<char, error_name.size()> start{};
  return ::recv(socket.get(), start.data(), start.size(), MSG_PEEK | MSG_DONTWAIT) > 0 &&
         std::string_view(start.data(), start.size()) == error_name;
}

Error decode_error(std::string_view body) {
  const auto [code, rest] = cut(body, ' ');
  const auto [error_number, message] = cut(rest.value_or(""), ' ');
  return {static_cast<ErrorCode>(parse_integer<int>(code).value_or(1)),
          std::string(message.value_or("")), parse_integer<int>(error_number).value_or(0)};
}

}  // namespace

void Message::require_name(std::string_view expected) const {
  if (name != expected) {
    fail(ErrorCode::failed, "expected the message '{}', but got {}", expected, quote(name));
  }
}

Fd Message::take_fd() {
  if (fds.empty()) {
    fail(ErrorCode::failed, "the message {} lacks a descriptor", quote(name));
  }
  Fd first = std::move(fds.front());
  fds.erase(fds.begin());
  return first;
}

std::pair<Channel, Fd> Channel::open_to(std::string_view peer) {
  auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  return {Channel(std::move(ours), peer), std::move(theirs)};
}

void Channel::send_packet(std::string_view name, std::string_view body,
                          std::span<const BorrowedFd> fds) const {
  std::string packet(name);
  std::vector<BorrowedFd> attached(fds.begin(), fds.end());
  Fd large_body;
  if (body.size() > largest_inline_body) {
    large_body = make_memory_file("message", body);
    attached.push_back(large_body);
    packet += body_attached;
  } else {
    packet.append(1, body_follows).append(body);
  }
  if (attached.size() > most_fds) {
    fail(ErrorCode::failed, "a message cannot carry {} descriptors", attached.size());
  }
  if (send_with_fds(socket_, packet, attached) < 0) {
    const Error error = system_error(errno, fmt::format("send '{}' to {}", name, peer_));
    if (has_error_waiting(socket_)) {
      (void)try_receive();  // Throws why the peer left.
    }
    throw Error(error);
  }
}

void Channel::send_error(const Error& error) const noexcept {
  try {
    const auto code = static_cast<int>(error.code());
    send_packet(error_name, fmt::format("{} {} {}", code, error.error_number(), error.what()), {});
  } catch (const std::exception&) {
    // The peer has gone, so there is nobody to report to.
  }
}

std::optional<Message> Channel::receive_packet(int flags) const {
  std::array<char, largest_packet> buffer;
  iovec data{buffer.data(), buffer.size()};
  ControlBuffer control;
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.bytes.data(),
                .msg_controllen = control.bytes.size()};
  const auto receive = [&] { return ::recvmsg(socket_.get(), &header, flags | MSG_CMSG_CLOEXEC); };
  ssize_t size = retry_interrupted(receive);
  if (size < 0 && errno == ECONNRESET) {
    // The peer left something of ours unread. What it sent before it closed is still queued.
    size = retry_interrupted(receive);
  }
  if (check(size, "receive from {}", peer_) == 0) {
    return std::nullopt;
  }

  Message message{.fds = fds_in(header)};
  if ((header.msg_flags & MSG_CTRUNC) != 0) {
    throw system_error(EMFILE, fmt::format("receive descriptors from {}", peer_));
  }
  const std::string_view packet(buffer.data(), size);
  const std::size_t separator = packet.find_first_of(std::string{body_follows, body_attached});
  if ((header.msg_flags & MSG_TRUNC) != 0 || separator == std::string_view::npos ||
      (packet[separator] == body_attached && message.fds.empty())) {
    fail(ErrorCode::failed, "{} sent a malformed message", peer_);
  }
  message.name = packet.substr(0, separator);
  if (packet[separator] == body_attached) {
    message.body = read_all(message.fds.back(), largest_body);
    message.fds.pop_back();
  } else {
    message.body = packet.substr(separator + 1);
  }
  if (message.name == error_name) {
    throw decode_error(message.body);
  }
  return message;
}

std::optional<Message> Channel::try_receive() const {
  return receive_packet(0);
}

Message Channel::receive() const {
  return require(try_receive());
}

Message Channel::peek() const {
  return require(receive_packet(MSG_PEEK));
}

Message Channel::require(std::optional<Message> message) const {
  if (!message) {
    throw Error(ErrorCode::failed, fmt::format("{} ended without an answer", peer_), EPIPE);
  }
  return std::move(*message);
}

}  // namespace hutch
