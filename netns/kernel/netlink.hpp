#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

// Netlink's framing. Static programs use it, and not every distribution has a static libnl.
namespace hutch::netns {

class Request {
 public:
  /// `header` is the fixed part that follows the netlink header, such as an ifinfomsg.
  template <class Header>
  Request(int type, int flags, const Header& header) : Request(type, flags) {
    append(header);
  }

  template <class T>
  void append(const T& value) {
    append_bytes(std::as_bytes(std::span(&value, 1)));
  }
  template <class T>
  void put(int attribute, const T& value) {
    put_bytes(attribute, {reinterpret_cast<const char*>(&value), sizeof value});
  }
  void put_text(int attribute, const std::string& text);
  void put_bytes(int attribute, std::string_view bytes);
  /// What `fill` adds goes inside the attribute.
  void nest(int attribute, const std::function<void()>& fill);

  /// The whole message, with `more_flags` added to its own.
  [[nodiscard]] std::string encode(int more_flags) const;

 private:
  Request(int type, int flags);
  void append_bytes(std::span<const std::byte> bytes);

  std::uint16_t type_;
  int flags_;
  std::string payload_;
};

/// Returns the payload of the first attribute of this type.
std::optional<std::string_view> find_attribute(std::string_view attributes, int type);

/// Returns the payload of each attribute.
std::vector<std::string_view> list_attributes(std::string_view attributes);

/// A connection to the network namespace that it was made in.
class Netlink {
 public:
  /// Is called with each message, without its netlink header.
  using Reader = std::function<void(std::string_view payload)>;

  /// Connects to NETLINK_ROUTE.
  Netlink();
  explicit Netlink(int protocol);
  /// Takes over a NETLINK_ROUTE socket that another process opened.
  explicit Netlink(Fd socket) : socket_(std::move(socket)) {}

  [[nodiscard]] BorrowedFd fd() const { return socket_; }

  /// `operation` completes "cannot ...". The error carries the kernel's errno.
  void send(const Request& request, std::string_view operation, const Reader& reader = {}) const;
  /// Sends the requests in one datagram. Exactly one of them must have NLM_F_ACK.
  void send_together(std::span<const Request> requests, std::string_view operation) const;
  [[nodiscard]] int index_of(const std::string& interface) const;
  [[nodiscard]] bool has_interface(const std::string& name) const;

 private:
  void exchange(std::string_view datagram, std::string_view operation, const Reader& reader) const;

  Fd socket_;
};

/// Reads one unsolicited datagram. Returns false if the kernel had to drop some before it.
[[nodiscard]] bool read_notification(BorrowedFd socket, const Netlink::Reader& reader);

}  // namespace hutch::netns
