#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The messages between a client and hutch-viewer.
namespace hutch::desktop::viewer {

/// The first message. It comes with a pidfd of the sandbox's init, and with a listening socket on
/// which later clients find the viewer. Answered by `Addresses`.
struct Serve {
  static constexpr std::string_view name = "serve";
  /// The directory with noVNC's files.
  std::string pages;
  /// Where the host reaches the desktop's VNC server.
  std::string vnc_address;
  std::uint16_t vnc_port = 0;
  std::string password;
};

/// A later client gets this as soon as it connects.
struct Addresses {
  static constexpr std::string_view name = "addresses";
  /// Holds the password, and so works for whoever has it.
  std::string url;
  /// Redirects to `url`, but only for the user who started the viewer. This one can go among a
  /// browser's arguments, which every user of the host can read.
  std::string launch_url;
};

}  // namespace hutch::desktop::viewer
