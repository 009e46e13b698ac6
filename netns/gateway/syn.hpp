#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "netns/kernel/sockets.hpp"

namespace hutch::netns {

/// The packet that opens a TCP connection, over either version of IP.
class Syn {
 public:
  /// Takes an IP packet. Returns `std::nullopt` unless it is a SYN with complete headers.
  static std::optional<Syn> parse(std::string_view packet);

  [[nodiscard]] const SocketAddress& source() const { return source_; }
  [[nodiscard]] const SocketAddress& destination() const { return destination_; }
  /// Returns a key that is the same for a retransmission, and differs for another connection.
  [[nodiscard]] std::string key() const;

  /// These two are for a raw socket. Any data is left out, and the client sends it again.
  [[nodiscard]] std::string packet() const;
  [[nodiscard]] std::string reset_packet() const;

 private:
  SocketAddress source_;
  SocketAddress destination_;
  /// TCP's, with its options.
  std::string header_;
};

}  // namespace hutch::netns
