#include "runtime/core/run.hpp"

#include <sys/socket.h>

#include "base/event_loop.hpp"
#include "base/excerpt.hpp"
#include "base/exchange.hpp"
#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/script.hpp"

namespace hutch {
namespace {

class ResultCollector final : public Pending<RunResult>::Source {
 public:
  ResultCollector(sandbox::RemoteCommand command, std::string input, std::size_t output_limit)
      : command_(std::move(command)),
        input_(std::move(input)),
        out_(output_limit),
        err_(output_limit) {
    if (command_.in) {
      in_watch_ = loop_.when_writable(command_.in, [this] { send_input(); });
    }
    collect(command_.out, out_watch_, out_);
    collect(command_.err, err_watch_, err_);
  }

  [[nodiscard]] int descriptor() const noexcept override { return loop_.fd().get(); }

  Result<std::optional<RunResult>> poll() override {
    return guarded([this]() -> std::optional<RunResult> {
      // Under a flood of output, the caller's wait never blocks and so never looks.
      throw_if_interrupted();
      loop_.run_ready();
      if (command_.out || command_.err) {
        return std::nullopt;
      }
      if (!is_readable(command_.ended())) {
        // The status may come before the last output, and must not wake the caller until now.
        if (!status_watch_) {
          status_watch_ = loop_.when_readable(command_.ended(), [] {});
        }
        return std::nullopt;
      }
      status_watch_.reset();
      return RunResult{command_.receive_status(), out_.text(), err_.text(), out_.omitted(),
                       err_.omitted()};
    });
  }

 private:
  static bool is_readable(BorrowedFd fd) {
    return wait_for(fd, POLLIN, std::chrono::milliseconds(0));
  }

  /// Closing is not enough, since a child that the program has forked may have a copy.
  static void end_stream(Fd& stream, EventLoop::Watch& watch) {
    watch.reset();
    ::shutdown(stream.get(), SHUT_WR);
    stream.reset();
  }

  void send_input() {
    sent_ += send_some(command_.in, std::string_view(input_).substr(sent_));
    if (sent_ == input_.size()) {
      end_stream(command_.in, in_watch_);
    }
  }

  void collect(Fd& stream, EventLoop::Watch& watch, Excerpt& kept) {
    const auto read = [&stream, &watch, &kept] {
      // This returns after a while even if there is more, so that the caller's other work goes on.
      for (int chunks_left = 16; chunks_left > 0 && stream && is_readable(stream); --chunks_left) {
        const std::string chunk = read_chunk(stream);
        kept.append(chunk);
        if (chunk.empty()) {
          end_stream(stream, watch);
        }
      }
    };
    if (stream) {
      watch = loop_.when_readable(stream, read);
    }
  }

  sandbox::RemoteCommand command_;
  std::string input_;
  std::size_t sent_ = 0;
  Excerpt out_;
  Excerpt err_;
  EventLoop loop_;
  EventLoop::Watch in_watch_;
  EventLoop::Watch out_watch_;
  EventLoop::Watch err_watch_;
  EventLoop::Watch status_watch_;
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
