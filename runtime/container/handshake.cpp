#include "runtime/container/handshake.hpp"

#include <cerrno>
#include <functional>
#include <utility>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

template <>
std::string hutch::encode_message(const hutch::container::Forked& message) {
  return std::to_string(message.pid);
}

template <>
hutch::container::Forked hutch::decode_message(std::string_view body) {
  const auto pid = parse_integer<pid_t>(body);
  if (pid <= 0) {
    fail(ErrorCode::failed, "{} is not a process id", quote(body));
  }
  return {*pid};
}

namespace hutch::container {
namespace {

/// Why a stage ended may be queued behind its other messages, so a broken pipe is not the error.
void send_unless_ended(const std::function<void()>& send) {
  try {
    send();
  } catch (const Error& error) {
    if (error.error_number() != EPIPE) {
      throw;
    }
  }
}

}  // namespace

void Handshake::advance() {
  std::optional<Message> message = channel_.try_receive();
  if (!message && phase_ == Phase::executing) {
    phase_ = Phase::finished;
    HUTCH_DEBUG("process {} executed its program", pid_);
  } else if (!message) {
    fail(ErrorCode::failed,
         "the command was killed before it could start; the sandbox may have stopped, or be out "
         "of memory");
  } else if (pid_ == 0 && message->is<Forked>()) {
    pid_ = message->as<Forked>().pid;
    HUTCH_DEBUG("created process {} in the container", pid_);
  } else if (phase_ == Phase::released) {
    message->as<Executing>();
    phase_ = Phase::executing;
  } else if (phase_ == Phase::executing) {
    message->as<Listening>();
    listener_ = message->take_fd();
  } else if (message->is<OverlayMounted>()) {
    overlays_.push_back(message->take_fd());
  } else if (message->is<Mounted>()) {
    phase_ = Phase::mounted;
  } else {
    message->as<Ready>();
    terminal_ = message->fds.empty() ? Fd() : message->take_fd();
    phase_ = Phase::ready;
    HUTCH_DEBUG("the new process switched to its user and dropped its privileges");
  }
}

void Handshake::send_network(BorrowedFd network) const {
  send_unless_ended([&] { channel_.send(NetworkCreated{}, {network}); });
}

void Handshake::go_in_advance() {
  send_unless_ended([this] { channel_.send(Go{}); });
  has_sent_go_ = true;
}

void Handshake::go() {
  if (!std::exchange(has_sent_go_, false)) {
    channel_.send(Go{});
  }
  phase_ = phase_ == Phase::mounted ? Phase::preparing : Phase::released;
}

}  // namespace hutch::container
