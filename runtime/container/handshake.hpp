#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

#include "base/channel.hpp"

// The messages between the supervisor and the two stages of a launch or an exec. A stage may send
// an error in place of any of them.
namespace hutch::container {

/// The first stage sends this with each of `Rootfs::take_overlays`.
struct OverlayMounted {
  static constexpr std::string_view name = "overlay-mounted";
};

/// The supervisor sends this with the network namespace, if it creates that for the first stage.
struct NetworkCreated {
  static constexpr std::string_view name = "network-created";
};

/// The first stage sends the host pid of the second, which is a child of the supervisor.
struct Forked {
  static constexpr std::string_view name = "forked";
  pid_t pid = 0;
};

/// With `Launch::before_pivot`, the second stage sends this and waits for Go before it pivots.
struct Mounted {
  static constexpr std::string_view name = "mounted";
};

/// The second stage sends this when only the exec is left, with the master of its terminal, if any.
struct Ready {
  static constexpr std::string_view name = "ready";
};

/// The second stage waits for this after Ready. The exec then closes the channel.
struct Go {
  static constexpr std::string_view name = "go";
};

/// The second stage sends this just before the exec, so that an earlier death is not taken for one.
struct Executing {
  static constexpr std::string_view name = "executing";
};

/// May follow Executing, with the listener of a seccomp filter that notifies an agent.
struct Listening {
  static constexpr std::string_view name = "listening";
};

/// The supervisor's side of that exchange. It handles one message at a time.
class Handshake {
 public:
  /// Pass a `pid` if there is no first stage to send Forked.
  explicit Handshake(Channel channel, pid_t pid = 0) : channel_(std::move(channel)), pid_(pid) {}

  [[nodiscard]] BorrowedFd fd() const { return channel_.fd(); }

  /// Takes one message, or the end of the channel. Throws if a stage failed or died.
  void advance();

  /// Returns 0 until Forked has arrived.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool awaits_pivot() const { return pid_ != 0 && phase_ == Phase::mounted; }
  [[nodiscard]] bool awaits_go() const { return pid_ != 0 && phase_ == Phase::ready; }
  [[nodiscard]] bool finished() const { return phase_ == Phase::finished; }

  // A stage may have ended before it gets these two. The next `advance` then says why.
  void send_network(BorrowedFd network) const;
  /// Sends Go before it is awaited, so that the second stage need not stop. Call `go` all the same.
  void go_in_advance();

  /// Sends Go. This also starts a second stage that waits at its start socket.
  void go();
  std::vector<Fd> take_overlays() { return std::move(overlays_); }
  Fd take_terminal() { return std::move(terminal_); }
  Fd take_listener() { return std::move(listener_); }

 private:
  enum class Phase { preparing, mounted, ready, released, executing, finished };

  Channel channel_;
  bool has_sent_go_ = false;
  Phase phase_ = Phase::preparing;
  pid_t pid_ = 0;
  std::vector<Fd> overlays_;
  Fd terminal_;
  Fd listener_;
};

}  // namespace hutch::container

template <>
std::string hutch::encode_message(const hutch::container::Forked& message);
template <>
hutch::container::Forked hutch::decode_message(std::string_view body);
