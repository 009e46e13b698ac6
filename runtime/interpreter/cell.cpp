#include "runtime/interpreter/cell.hpp"

#include "base/event_loop.hpp"
#include "base/excerpt.hpp"
#include "base/exchange.hpp"
#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/interpreter/driver.hpp"
#include "runtime/interpreter/kept_outputs.hpp"
#include "runtime/interpreter/messages.hpp"
#include "runtime/sandbox/client/remote_job.hpp"

namespace hutch::interpreter {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Status = CellResult::Status;

constexpr std::size_t longest_code = 16 << 20;
/// An abandoned cell must yield in this time, and a new kernel must start.
constexpr auto begin_timeout = 70s;
/// The driver kills a kernel sooner than this. But the code can stop the driver too.
constexpr auto cancel_timeout = 15s;

class Cell final : public Pending<CellResult>::Source {
 public:
  Cell(const sandbox::Handle& sandbox, const sandbox::protocol::SpawnJob& driver,
       const std::string& id, const std::string& code, const CellOptions& options)
      : sandbox_(sandbox),
        start_context_("cannot start the kernel " + quote(driver.key.name)),
        on_output_(options.on_output),
        time_left_(options.timeout),
        unsent_(cell_request(id, code)),
        answer_(id),
        kept_(options.output_limit),
        turn_(std::make_unique<sandbox::Turn>(
            sandbox, sandbox::protocol::TakeTurn{
                         driver.key, driver, {.input = std::string(cancel_request)}})) {
    turn_watch_ = loop_.when_readable(turn_->fd(), [this] { take_turn(); });
    if (time_left_) {
      timer_ = loop_.after(*time_left_, [this] { end(Status::timed_out); });
    }
  }

  [[nodiscard]] int descriptor() const noexcept override { return loop_.fd().get(); }

  Result<std::optional<CellResult>> poll() override {
    auto result = guarded([this]() -> std::optional<CellResult> {
      if (!turn_) {
        fail(ErrorCode::conflict, "the cell has ended already");
      }
      // Under a flood of output, the caller's wait never blocks and so never looks.
      throw_if_interrupted();
      loop_.run_ready();
      if (turn_) {
        return std::nullopt;
      }
      std::move(kept_).move_to(result_);
      return std::move(result_);
    });
    if (!result) {
      leave_turn();
    }
    return result;
  }

 private:
  void take_turn() {
    if (!try_begin_turn()) {
      return;
    }
    if (time_left_) {
      *time_left_ -= std::chrono::floor<std::chrono::milliseconds>(Clock::now() - asked_);
    }
    result_.restarted = turn_->is_first;
    turn_watch_.reset();
    in_watch_ = loop_.when_writable(turn_->in, [this] { send(); });
    out_watch_ = loop_.when_readable(turn_->out, [this] { read_answer(); });
    err_watch_ = loop_.when_readable(turn_->err, [this] { read_errors(); });
    expect_beginning();
  }

  bool try_begin_turn() {
    try {
      return turn_->try_begin();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::command_not_found) {
        throw;
      }
      fail(ErrorCode::unsupported,
           "{}: the image has no python3; install it with ipykernel, or use hutch:agent",
           start_context_);
    }
  }

  void expect_beginning() {
    timer_ = loop_.after(begin_timeout, [this] {
      if (sandbox_.state().status == sandbox::Status::paused) {
        return expect_beginning();
      }
      kill_driver();
      fail(ErrorCode::timed_out, "{}: it did not answer in time, and was killed", start_context_);
    });
  }

  void send() {
    sent_ += send_some(turn_->in, std::string_view(unsent_).substr(sent_));
    if (sent_ == unsent_.size()) {
      in_watch_.reset();
    }
  }

  void read_errors() {
    const std::string chunk = read_chunk(turn_->err);
    errors_.append(chunk);
    if (chunk.empty()) {
      err_watch_.reset();
    }
  }

  void read_answer() {
    const std::string chunk = read_chunk(turn_->out);
    if (chunk.empty()) {
      out_watch_.reset();
      turn_watch_ = loop_.when_readable(turn_->fd(), [this] { notice_exit(); });
      return;
    }
    answer_.add(chunk);
    while (std::optional<Message> message = turn_ ? next_message() : std::nullopt) {
      std::visit([this](auto& one) { take(one); }, *message);
    }
  }

  std::optional<Message> next_message() {
    try {
      return answer_.next();
    } catch (const Error& error) {
      kill_driver();
      end(Status::died, "it was killed, since " + error.message());
      return std::nullopt;
    }
  }

  void take(const Begun& begun) {
    if (std::exchange(has_begun_, true)) {
      return;
    }
    result_.restarted = result_.restarted || begun.restarted;
    timer_ = time_left_ ? loop_.after(*time_left_, [this] { cancel(); }) : EventLoop::Watch();
  }

  void take(CellOutput& output) {
    if (on_output_) {
      on_output_(output);
    }
    kept_.add(std::move(output));
  }

  void take(const Omitted& omitted) {
    result_.omitted_bytes += omitted.bytes;
    result_.omitted_values += omitted.values;
  }

  void take(const Ended& ended) {
    turn_->finish();
    end(ended.status, ended.ending);
  }

  void cancel() {
    is_cancelled_ = true;
    unsent_ += cancel_request;
    in_watch_.reset();
    in_watch_ = loop_.when_writable(turn_->in, [this] { send(); });
    timer_ = loop_.after(cancel_timeout, [this] { end(Status::timed_out); });
  }

  void notice_exit() {
    const std::optional<ExitStatus> exit = turn_->try_exit();
    if (!exit) {
      return;
    }
    if (exit->signal != 0) {
      return end(Status::died,
                 exit->out_of_memory ? "it was killed for want of memory" : "it was killed");
    }
    // A pipe and two sockets hold no more than this.
    for (int chunks = 0; chunks < 16 && err_watch_ && wait_for(turn_->err, POLLIN, 0ms); ++chunks) {
      read_errors();
    }
    const std::string reason =
        last_line(errors_.text()).value_or(fmt::format("it ended with status {}", exit->code));
    if (!has_begun_) {
      fail(ErrorCode::failed, "{}: {}", start_context_, reason);
    }
    end(Status::died, reason);
  }

  void kill_driver() const { turn_->signal({.number = SIGKILL, .to_all = true}); }

  void end(Status status, const std::string& ending = "") {
    result_.status = is_cancelled_ ? Status::timed_out : status;
    result_.ending = ending;
    leave_turn();
  }

  /// The next cell need not wait until the caller drops this one.
  void leave_turn() {
    for (EventLoop::Watch* watch : {&turn_watch_, &in_watch_, &out_watch_, &err_watch_, &timer_}) {
      watch->reset();
    }
    turn_.reset();
  }

  const sandbox::Handle sandbox_;
  const std::string start_context_;
  const std::function<void(const CellOutput&)> on_output_;
  const Clock::time_point asked_ = Clock::now();
  Timeout time_left_;

  std::string unsent_;
  std::size_t sent_ = 0;
  AnswerReader answer_;
  Excerpt errors_{4096};
  KeptOutputs kept_;
  CellResult result_;
  bool has_begun_ = false;
  bool is_cancelled_ = false;

  EventLoop loop_;
  /// Null once the cell has ended.
  std::unique_ptr<sandbox::Turn> turn_;
  EventLoop::Watch turn_watch_;
  EventLoop::Watch in_watch_;
  EventLoop::Watch out_watch_;
  EventLoop::Watch err_watch_;
  EventLoop::Watch timer_;
};

}  // namespace

Pending<CellResult> begin_cell(const sandbox::Handle& sandbox, const KernelOptions& kernel,
                               const std::string& code, const CellOptions& options) {
  if (code.size() > longest_code) {
    fail(ErrorCode::invalid_argument, "the code is longer than {}; copy its data in as a file",
         format_size(longest_code));
  }
  in_context("the code", [&] { check_text(code); });
  if (options.timeout && options.timeout->count() <= 0) {
    fail(ErrorCode::invalid_argument, "a timeout must be more than 0");
  }
  return Pending<CellResult>(
      std::make_unique<Cell>(sandbox, driver_of(kernel), random_hex(32), code, options));
}

}  // namespace hutch::interpreter
