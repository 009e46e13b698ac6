#include <sys/socket.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/exchange.hpp"
#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/result.hpp"
#include "base/spawn.hpp"
#include "runtime/core/impl.hpp"

namespace hutch {
namespace {

BorrowedFd require_input(const ProcessStreams& command) {
  if (!command.in) {
    fail(ErrorCode::invalid_argument, "the command has no input; start it with Input::pipe");
  }
  return command.in;
}

bool await(BorrowedFd fd, short events, Timeout timeout = {}) {
  pollfd request{fd.get(), events};
  return wait_interruptibly({&request, 1}, timeout);
}

void write_input(BorrowedFd input, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count =
        ::send(input.get(), data.data(), data.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) {
      await(input, POLLOUT);
    } else {
      data.remove_prefix(check(count, "send"));
    }
  }
}

std::string read_output(BorrowedFd stream) {
  if (stream) {
    wait_interruptibly(stream);
  }
  return read_chunk(stream);
}

}  // namespace

std::shared_ptr<const ProcessStreams> Process::Impl::share_streams() {
  const std::lock_guard lock(streams_mutex);
  return streams;
}

int Process::pid() const noexcept {
  return impl_->command.pid;
}

Result<void> Process::write(std::string_view data) const {
  return guarded([&] {
    const auto streams = impl_->share_streams();
    const BorrowedFd input = require_input(*streams);
    const std::lock_guard lock(impl_->writing);
    in_context("the command's input", [&] { write_input(input, data); });
  });
}

Result<void> Process::close_input() const {
  return guarded([&] { ::shutdown(require_input(*impl_->share_streams()).get(), SHUT_WR); });
}

Result<std::string> Process::read_out() const {
  return guarded([&] { return read_output(impl_->share_streams()->out); });
}

Result<std::string> Process::read_err() const {
  return guarded([&] { return read_output(impl_->share_streams()->err); });
}

Result<ExitStatus> Process::wait() const {
  return guarded([&] { return impl_->command.receive_synced_status(); });
}

Result<std::optional<ExitStatus>> Process::wait_for(std::chrono::milliseconds timeout) const {
  return guarded([&] {
    const sandbox::RemoteCommand& command = impl_->command;
    return await(command.ended(), POLLIN, timeout) ? std::optional(command.receive_synced_status())
                                                   : std::nullopt;
  });
}

Result<Completed> Process::communicate(std::string_view input) const {
  return guarded([&] {
    const auto streams = impl_->share_streams();
    if (!input.empty()) {
      require_input(*streams);
    }
    Completed result;
    exchange(
        {streams->in, streams->out, streams->err}, input,
        [&](std::string_view chunk) { result.out += chunk; },
        [&](std::string_view chunk) { result.err += chunk; });
    result.status = impl_->command.receive_synced_status();
    return result;
  });
}

Result<void> Process::kill(int signal) const {
  if (signal != SIGKILL && signal != SIGTERM) {
    return send_signal(signal);
  }
  return guarded([&] { impl_->command.signal_all(signal); });
}

Result<void> Process::send_signal(int signal) const {
  return guarded([&] { impl_->command.signal(signal); });
}

Result<void> Process::signal_group(int signal) const {
  return guarded([&] { impl_->command.signal(signal, true); });
}

Result<void> Process::resize(TerminalSize size) const {
  return guarded([&] {
    if (!impl_->has_terminal) {
      fail(ErrorCode::invalid_argument, "the command has no terminal; start it with a tty");
    }
    impl_->command.resize(size);
  });
}

Result<void> Process::detach() const {
  return guarded([&] { impl_->command.detach(); });
}

int Process::exit_descriptor() const noexcept {
  return impl_->command.ended().get();
}

Result<StreamDescriptors> Process::release_streams() const {
  return guarded([&] {
    const std::lock_guard lock(impl_->streams_mutex);
    const auto copy = [](const Fd& stream) { return stream ? duplicate(stream) : Fd(); };
    ProcessStreams copies{copy(impl_->streams->in), copy(impl_->streams->out),
                          copy(impl_->streams->err)};
    impl_->streams = std::make_shared<ProcessStreams>();
    return StreamDescriptors{copies.in.release(), copies.out.release(), copies.err.release()};
  });
}

Result<std::vector<int>> Sandbox::wait_until_idle(const IdleCondition& condition,
                                                  std::chrono::milliseconds timeout) const {
  return guarded([&] {
    try {
      if (const std::optional<Channel> channel = impl_->handle.try_connect()) {
        channel->send(sandbox::protocol::WaitUntilIdle{condition, timeout});
        wait_interruptibly(channel->fd());
        return channel->expect<sandbox::protocol::Idle>().pids;
      }
    } catch (const Error& error) {
      // A sandbox that has stopped has no commands.
      if (!is_disconnection(error)) {
        throw;
      }
    }
    return std::vector<int>();
  });
}

Result<int> spawn_relay(int source, int sink) {
  return guarded([&] {
    // One that reads our terminal stays under its job control, so that it cannot take the keys
    // that are meant for the shell.
    return spawn({.argv = {helper_path("hutch-relay")},
                  .fds = {BorrowedFd(source), BorrowedFd(sink)},
                  .new_session = ::isatty(source) == 0})
        .release();
  });
}

}  // namespace hutch
