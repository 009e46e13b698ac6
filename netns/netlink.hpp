#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct nl_msg;
struct nl_sock;

// Routing netlink, on libnl's core. Its route library would load files at every start of a program.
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
    put_bytes(attribute, std::as_bytes(std::span(&value, 1)));
  }
  void put_text(int attribute, const std::string& text);
  /// What `fill` adds goes inside the attribute.
  void nest(int attribute, const std::function<void()>& fill);

  [[nodiscard]] nl_msg* get() const { return message_.get(); }

 private:
  Request(int type, int flags);
  void append_bytes(std::span<const std::byte> bytes);
  void put_bytes(int attribute, std::span<const std::byte> bytes);

  std::unique_ptr<nl_msg, void (*)(nl_msg*)> message_;
};

/// A connection to the network namespace that it was made in.
class Netlink {
 public:
  Netlink();

  /// `operation` completes "cannot ...". The error carries the kernel's errno.
  void send(const Request& request, std::string_view operation) const;
  [[nodiscard]] int index_of(const std::string& interface) const;

 private:
  std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket_;
};

}  // namespace hutch::netns
