#pragma once

#include <sys/types.h>

#include <string_view>

#include "base/channel.hpp"

// What the two stages of a launch or an exec say to the supervisor, in place of which any may send
// an error.
namespace hutch::container {

/// From the first stage: the second, which is the supervisor's child, has this pid on the host.
struct Forked {
  static constexpr std::string_view name = "forked";
  pid_t pid = 0;
};

/// From the second stage, if it was asked to wait for Go before it pivots.
struct Mounted {
  static constexpr std::string_view name = "mounted";
};

/// From the second stage: only the exec is left. Comes with the master of its terminal, if any.
struct Ready {
  static constexpr std::string_view name = "ready";
};

/// From the supervisor, once it has both messages. The exec closes the channel.
struct Go {
  static constexpr std::string_view name = "go";
};

/// From the second stage, so that its death before the exec does not pass for success.
struct Executing {
  static constexpr std::string_view name = "executing";
};

/// After that, with the listener of a seccomp filter that notifies an agent.
struct Listening {
  static constexpr std::string_view name = "listening";
};

/// The supervisor's side of it, a message at a time.
class Handshake {
 public:
  /// With a `pid`, no first stage is going to tell it.
  explicit Handshake(Channel channel, pid_t pid = 0) : channel_(std::move(channel)), pid_(pid) {}

  [[nodiscard]] BorrowedFd fd() const { return channel_.fd(); }

  /// Takes one message, or the end of the channel. Throws if a stage failed or died.
  void advance();

  /// 0 until the first stage has told it.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool awaits_pivot() const { return pid_ != 0 && phase_ == Phase::mounted; }
  [[nodiscard]] bool awaits_go() const { return pid_ != 0 && phase_ == Phase::ready; }
  [[nodiscard]] bool finished() const { return phase_ == Phase::finished; }

  /// Also for a second stage that has long been ready, and waits at its gate.
  void go();
  Fd take_terminal() { return std::move(terminal_); }
  Fd take_listener() { return std::move(listener_); }

 private:
  enum class Phase { preparing, mounted, ready, released, executing, finished };

  Channel channel_;
  Phase phase_ = Phase::preparing;
  pid_t pid_ = 0;
  Fd terminal_;
  Fd listener_;
};

}  // namespace hutch::container

template <>
std::string hutch::encode_message(const hutch::container::Forked& message);
template <>
hutch::container::Forked hutch::decode_message(std::string_view body);
