#pragma once

#include <string>
#include <string_view>

namespace hutch::netns {

/// What the first bytes from a client say about its connection.
struct DetectedProtocol {
  enum class Kind {
    /// More bytes are needed to tell.
    undecided,
    tls,
    http,
    ssh,
    other,
    /// It began as TLS or HTTP, and a server might read it in more than one way.
    malformed,
  };

  Kind kind = Kind::undecided;
  /// The TLS server name (SNI) in lower case, or empty if the client named no server.
  std::string server_name{};
};

/// With this many bytes, the result is never `undecided`.
inline constexpr std::size_t detection_limit = 128 << 10;

DetectedProtocol detect_protocol(std::string_view bytes);

}  // namespace hutch::netns
