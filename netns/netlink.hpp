#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

struct nl_msg;
struct nl_sock;

// Netlink, on libnl's core. Its other libraries would load files at every start of a program.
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

  [[nodiscard]] nl_msg* get() const { return message_.get(); }

 private:
  Request(int type, int flags);
  void append_bytes(std::span<const std::byte> bytes);

  std::unique_ptr<nl_msg, void (*)(nl_msg*)> message_;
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
  explicit Netlink(Fd socket);

  [[nodiscard]] BorrowedFd fd() const;

  /// `operation` completes "cannot ...". The error carries the kernel's errno.
  void send(const Request& request, std::string_view operation, const Reader& reader = {}) const;
  /// Sends the requests in one datagram. Exactly one of them must have NLM_F_ACK.
  void send_together(std::span<const Request> requests, std::string_view operation) const;
  [[nodiscard]] int index_of(const std::string& interface) const;

 private:
  void await_answer(std::string_view operation, const Reader& reader) const;

  std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_;
};

/// Reads one unsolicited datagram. Returns false if the kernel had to drop some before it.
[[nodiscard]] bool read_notification(BorrowedFd socket, const Netlink::Reader& reader);

}  // namespace hutch::netns
