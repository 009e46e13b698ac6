#include "runtime/core/run.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/excerpt.hpp"
#include "base/exchange.hpp"
#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/script.hpp"

namespace hutch {
namespace {

/// It has no `EventLoop`, whose watches leave their epoll set when they are destroyed. A child that
/// the program has forked shares that set, and would end its parent's wake-ups by dropping its
/// copy.
class ResultCollector final : public Pending<RunResult>::Source {
 public:
  ResultCollector(sandbox::RemoteCommand command, std::string input, std::size_t output_limit)
      : command_(std::move(command)),
        input_(std::move(input)),
        out_(output_limit),
        err_(output_limit),
        events_(check(::epoll_create1(EPOLL_CLOEXEC), "watch a command")) {
    watch(command_.in, EPOLLOUT);
    watch(command_.out, EPOLLIN);
    watch(command_.err, EPOLLIN);
  }

  [[nodiscard]] int descriptor() const noexcept override { return events_.get(); }

  Result<std::optional<RunResult>> poll() override {
    return guarded([this]() -> std::optional<RunResult> {
      // Under a flood of output, the caller's wait never blocks and so never looks.
      throw_if_interrupted();
      send_input();
      read_output(command_.out, out_);
      read_output(command_.err, err_);
      if (command_.out || command_.err) {
        return std::nullopt;
      }
      if (!is_readable(command_.ended())) {
        // The status may come before the last output, and must not wake the caller until now.
        if (!std::exchange(awaits_status_, true)) {
          watch(command_.ended(), EPOLLIN);
        }
        return std::nullopt;
      }
      return RunResult{command_.receive_status(), out_.text(), err_.text(), out_.omitted(),
                       err_.omitted()};
    });
  }

 private:
  static bool is_readable(BorrowedFd fd) {
    return wait_for(fd, POLLIN, std::chrono::milliseconds(0));
  }

  void watch(BorrowedFd fd, std::uint32_t events) const {
    if (epoll_event event{.events = events}; fd) {
      check(::epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd.get(), &event), "watch a command");
    }
  }

  /// Closing is not enough, since a child that the program has forked may have a copy.
  void end_stream(Fd& stream) const {
    ::epoll_ctl(events_.get(), EPOLL_CTL_DEL, stream.get(), nullptr);
    ::shutdown(stream.get(), SHUT_WR);
    stream.reset();
  }

  void send_input() {
    if (command_.in) {
      sent_ += send_some(command_.in, std::string_view(input_).substr(sent_));
      if (sent_ == input_.size()) {
        end_stream(command_.in);
      }
    }
  }

  /// Returns after a while even if there is more, so that the caller's other work goes on.
  void read_output(Fd& stream, Excerpt& kept) const {
    for (int chunks_left = 16; chunks_left > 0 && stream && is_readable(stream); --chunks_left) {
      const std::string chunk = read_chunk(stream);
      kept.append(chunk);
      if (chunk.empty()) {
        end_stream(stream);
      }
    }
  }

  sandbox::RemoteCommand command_;
  std::string input_;
  std::size_t sent_ = 0;
  Excerpt out_;
  Excerpt err_;
  Fd events_;
  bool awaits_status_ = false;
};

}  // namespace

sandbox::protocol::StreamOptions streams_to_collect(const std::string& input, bool merge_output) {
  return {.in = !input.empty(), .out = true, .err = merge_output ? Output::merge : Output::pipe};
}

Pending<RunResult> collect_result(sandbox::RemoteCommand command, std::string input,
                                  std::size_t output_limit) {
  return Pending<RunResult>(
      std::make_unique<ResultCollector>(std::move(command), std::move(input), output_limit));
}

Result<Pending<RunResult>> Sandbox::begin_run(const std::vector<std::string>& argv,
                                              const RunOptions& options) const {
  return guarded([&] {
    const auto start = [&](spec::Process process) {
      return sandbox::exec(impl_->handle,
                           {.process = std::move(process),
                            .streams = streams_to_collect(options.input, options.merge_output),
                            .timeout = options.timeout,
                            .ends_with_client = true});
    };
    const spec::Process process{.args = argv,
                                .env = sandbox::to_checked_entries(options.env),
                                .cwd = options.cwd,
                                .user = options.user};
    return collect_result(options.shell ? start_script(process, start) : start(process),
                          options.input, options.output_limit);
  });
}

Result<RunResult> Sandbox::run(const std::vector<std::string>& argv,
                               const RunOptions& options) const {
  return guarded([&] { return unwrap(unwrap(begin_run(argv, options)).wait()); });
}

}  // namespace hutch
