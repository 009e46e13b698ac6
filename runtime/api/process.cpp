#include <sys/socket.h>

#include "base/io.hpp"
#include "runtime/api/guarded.hpp"
#include "runtime/api/impl.hpp"
#include "runtime/sandbox/exchange.hpp"

namespace hutch {
namespace {

BorrowedFd require_input(const ProcessStreams& command) {
  if (!command.in) {
    fail(ErrorCode::invalid_argument, "the command has no input; start it with Input::pipe");
  }
  return command.in;
}

}  // namespace

std::optional<ExitStatus> Process::Impl::wait(Timeout timeout) {
  // The supervisor hangs up after the status, so this stays true for every thread that waits.
  if (!hutch::wait_for(command.ended(), POLLIN, timeout)) {
    const std::lock_guard lock(status_mutex);
    return status;
  }
  const std::lock_guard lock(status_mutex);
  if (!status) {
    status = command.receive_status();
  }
  return status;
}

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
    in_context("the command's input", [&] { send_all(input, data); });
  });
}

Result<void> Process::close_input() const {
  return guarded([&] { ::shutdown(require_input(*impl_->share_streams()).get(), SHUT_WR); });
}

Result<std::string> Process::read_out() const {
  return guarded([&] { return sandbox::read_chunk(impl_->share_streams()->out); });
}

Result<std::string> Process::read_err() const {
  return guarded([&] { return sandbox::read_chunk(impl_->share_streams()->err); });
}

Result<ExitStatus> Process::wait() const {
  return guarded([&] { return impl_->wait({}).value(); });
}

Result<std::optional<ExitStatus>> Process::wait_for(std::chrono::milliseconds timeout) const {
  return guarded([&] { return impl_->wait(timeout); });
}

Result<Completed> Process::communicate(std::string_view input) const {
  return guarded([&] {
    const auto streams = impl_->share_streams();
    if (!input.empty()) {
      require_input(*streams);
    }
    Completed result;
    sandbox::exchange(
        {streams->in, streams->out, streams->err}, input,
        [&](std::string_view chunk) { result.out += chunk; },
        [&](std::string_view chunk) { result.err += chunk; });
    result.status = impl_->wait({}).value();
    return result;
  });
}

Result<void> Process::kill(int signal) const {
  return guarded([&] { impl_->command.signal(signal); });
}

Result<void> Process::resize(TerminalSize size) const {
  return guarded([&] {
    if (!impl_->has_terminal) {
      fail(ErrorCode::invalid_argument, "the command has no terminal; start it with a tty");
    }
    impl_->command.resize(size);
  });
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

}  // namespace hutch
