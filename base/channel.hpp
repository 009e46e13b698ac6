#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.hpp"
#include "hutch/error.hpp"

namespace hutch {

// A message type is a struct with `static constexpr std::string_view name`. If it has fields, one
// source file instantiates these two for it with HUTCH_MESSAGE from base/message_codec.hpp.
template <class T>
std::string encode_message(const T& message);
template <class T>
T decode_message(std::string_view body);

/// A received message, whose body has not been decoded yet.
struct Message {
  std::string name;
  std::string body;
  std::vector<Fd> fds;

  template <class T>
  [[nodiscard]] bool is() const {
    return name == T::name;
  }

  /// Throws if this is a message of another type.
  template <class T>
  T as() const {
    require_name(T::name);
    if constexpr (std::is_empty_v<T>) {
      return {};
    } else {
      return decode_message<T>(body);
    }
  }

  /// Returns the next descriptor, in the order they were sent. Throws if none is left.
  Fd take_fd();

 private:
  void require_name(std::string_view expected) const;
};

/// One end of a SEQPACKET connection that carries named messages and descriptors. Several threads
/// may send at once. If the peer sends an error, the call that receives it throws that error.
class Channel {
 public:
  /// `peer` names the other end in errors, and must be a literal.
  Channel(Fd socket, std::string_view peer) : socket_(std::move(socket)), peer_(peer) {}
  /// Returns our end, and the socket to pass to `peer`.
  static std::pair<Channel, Fd> open_to(std::string_view peer);

  [[nodiscard]] BorrowedFd fd() const { return socket_; }

  template <class T>
  void send(const T& message, std::span<const BorrowedFd> fds = {}) const {
    if constexpr (std::is_empty_v<T>) {
      send_packet(T::name, {}, fds);
    } else {
      send_packet(T::name, encode_message(message), fds);
    }
  }
  template <class T>
  void send(const T& message, std::initializer_list<BorrowedFd> fds) const {
    send(message, std::span(fds));
  }
  /// Does nothing if the peer has gone.
  void send_error(const Error& error) const noexcept;

  /// Returns `std::nullopt` once the peer has closed its end.
  [[nodiscard]] std::optional<Message> try_receive() const;
  /// Throws if the peer has closed its end, so that a crash cannot look like success.
  [[nodiscard]] Message receive() const;
  /// Like `receive`, but leaves the message for every other process that shares this end.
  [[nodiscard]] Message peek() const;
  template <class T>
  T expect() const {
    return receive().as<T>();
  }

 private:
  void send_packet(std::string_view name, std::string_view body,
                   std::span<const BorrowedFd> fds) const;
  /// `flags` are for recvmsg(2).
  [[nodiscard]] std::optional<Message> receive_packet(int flags) const;
  [[nodiscard]] Message require(std::optional<Message> message) const;

  Fd socket_;
  std::string_view peer_;
};

}  // namespace hutch
