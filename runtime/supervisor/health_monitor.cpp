#include "runtime/supervisor/health_monitor.hpp"

#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/service.hpp"
#include "runtime/supervisor/streams.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::size_t longest_check_output = 4096;
/// The exit code that Docker reports for a check that timed out or could not be run.
constexpr int check_not_completed = -1;

spec::Process check_process(const Record& record, const HealthCheck& check) {
  std::vector<std::string> args;
  if (check.test.front() == "CMD-SHELL") {
    args = record.image_config.shell;
    if (args.empty()) {
      args = {"/bin/sh", "-c"};
    }
  }
  args.insert(args.end(), check.test.begin() + 1, check.test.end());
  return exec_process(record, {.args = std::move(args)});
}

/// The state is JSON, which can hold only UTF-8.
std::string to_check_text(std::string output) {
  if (output.size() > longest_check_output) {
    const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
    std::size_t end = longest_check_output;
    while (end > longest_check_output - 3 && continues_character(output[end])) {
      --end;
    }
    output.replace(end, std::string::npos, "...");
  }
  return is_utf8(output) ? std::move(output) : printable(output);
}

}  // namespace

HealthMonitor::HealthMonitor(EventLoop& loop, container::Reaper& reaper,
                             container::Container& container, const Record& record, Health& health,
                             std::function<void(HealthStatus before)> on_result)
    : loop_(loop),
      reaper_(reaper),
      container_(container),
      check_(health_check_of(record).value()),
      process_(check_process(record, check_)),
      health_(health),
      on_result_(std::move(on_result)) {
  schedule();
}

void HealthMonitor::set_frozen(bool frozen) {
  is_frozen_ = frozen;
  if (exec_) {
    exec_->set_frozen(frozen);
  }
  if (!frozen && std::exchange(is_overdue_, false)) {
    timer_ = loop_.after({}, [this] { start_check(); });
  }
}

std::chrono::milliseconds HealthMonitor::uptime() const {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - started_);
}

void HealthMonitor::schedule() {
  timer_ =
      loop_.after(next_check_delay(check_, health_.status, uptime()), [this] { start_check(); });
}

void HealthMonitor::start_check() {
  timer_.reset();
  is_overdue_ = is_frozen_;
  if (is_overdue_) {
    return;
  }
  result_ = {.start = std::chrono::system_clock::now()};
  in_start_period_ = uptime() < check_.start_period;
  const container::Exec::Events events{
      .failed = [this](const Error& error) { report(check_not_completed, error.message()); },
      .started = [](Fd /*terminal*/) {},
      .exited = [this](const ExitStatus& status) { end_check(status); }};
  try {
    Pipe pipe = make_open_pipe();
    output_.emplace(
        loop_, std::move(pipe.read), Fd(),
        Relay::Options{.observer = [this](std::string_view data) { keep_output(data); }});
    exec_.emplace(loop_, reaper_, container_, process_,
                  container::Stdio{BorrowedFd(), pipe.write, pipe.write}, check_.timeout, events);
  } catch (const Error& error) {
    events.failed(error);
  }
}

void HealthMonitor::keep_output(std::string_view chunk) {
  // One more byte than is kept shows that the output was cut.
  result_.output += chunk.substr(0, longest_check_output + 1 - result_.output.size());
}

void HealthMonitor::end_check(const ExitStatus& status) {
  // What each check leaves behind would pile up until the sandbox reached its limit on pids.
  exec_->signal(SIGKILL, container::Exec::Target::all);
  output_->finish();
  std::string output = std::move(result_.output);
  if (!status.timed_out) {
    return report(status.code, std::move(output));
  }
  report(check_not_completed, fmt::format("Health check exceeded timeout ({}s){}{}",
                                          std::chrono::duration<double>(check_.timeout).count(),
                                          output.empty() ? "" : ": ", output));
}

void HealthMonitor::report(int exit_code, std::string output) {
  output_.reset();
  const HealthStatus before = health_.status;
  add_health_result(health_,
                    {result_.start, std::chrono::system_clock::now(), exit_code,
                     to_check_text(std::move(output))},
                    check_, in_start_period_);
  schedule();
  on_result_(before);
}

}  // namespace hutch::sandbox
