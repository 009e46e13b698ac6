#include "runtime/supervisor/shell.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/files.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/supervisor/streams.hpp"

namespace hutch::sandbox {
namespace {

/// A step between two commands takes milliseconds, unless the sandbox has stopped or starved the
/// shell, or forks faster than we can kill.
constexpr std::chrono::seconds shell_step_timeout{20};
constexpr std::chrono::milliseconds shell_retry_delay{3};
/// A shell that works sends a few at a time.
constexpr std::size_t most_shell_reports = 16;

constexpr std::string_view lost_shell_warning =
    "the shell was killed; its variables, functions and background processes are gone";

/// Returns the read end of a pipe that any user can open through /proc.
Fd make_shell_pipe() {
  Fd read_end = make_open_pipe().read;
  set_nonblocking(read_end);
  return read_end;
}

}  // namespace

LastingShell::LastingShell(const ShellHost& host, protocol::OpenShell origin, spec::Process process,
                           std::list<ShellCommand>& ended)
    : host_(host),
      state_{std::move(origin), process.cwd},
      process_(std::move(process)),
      ended_(ended) {}

void LastingShell::open(Channel client) {
  openers_.push_back(std::move(client));
}

void LastingShell::run(Channel client, protocol::RunInShell request) {
  commands_.emplace_back(host_.loop, std::move(client), std::move(request)).set_frozen(is_frozen_);
}

void LastingShell::remove(Channel client) {
  removers_.push_back(std::move(client));
  is_removed_ = true;
  if (has_command()) {
    finish_command(killed_status);
  }
  const Error reason(ErrorCode::not_found,
                     fmt::format("the shell {} has been removed", quote(state_.origin.shell)));
  lose(reason, killed_status);
  fail_clients(reason);
}

bool LastingShell::has_command() const {
  return phase_ == Phase::running || phase_ == Phase::killing;
}

bool LastingShell::finished() const {
  return phase_ == Phase::absent && retired_.empty() && !has_clients() && removers_.empty() &&
         (is_removed_ || !has_been_ready_);
}

void LastingShell::fail_clients(const Error& error) {
  for (const Channel& client : std::exchange(openers_, {})) {
    client.send_error(error);
  }
  for (ShellCommand& command : commands_) {
    command.fail(error);
  }
  ended_.splice(ended_.end(), commands_);
}

void LastingShell::set_frozen(bool frozen) {
  is_frozen_ = frozen;
  for (std::list<ShellProcess>* processes : {&keeper_, &holder_, &retired_}) {
    for (ShellProcess& process : *processes) {
      process.set_frozen(frozen);
    }
  }
  for (ShellCommand& command : commands_) {
    command.set_frozen(frozen);
  }
  start_deadline();
}

void LastingShell::enter(Phase phase) {
  phase_ = phase;
  retry_.reset();
  start_deadline();
}

void LastingShell::start_deadline() {
  deadline_.reset();
  is_overdue_ = false;
  const bool is_brief =
      phase_ == Phase::preparing || phase_ == Phase::killing || phase_ == Phase::promoting;
  if (is_brief && !is_frozen_) {
    deadline_ = host_.loop.after(shell_step_timeout, [this] { is_overdue_ = true; });
  }
}

void LastingShell::retry_soon() {
  retry_ = host_.loop.after(shell_retry_delay, [this] { retry_.reset(); });
}

void LastingShell::advance() {
  try {
    step();
  } catch (const std::exception&) {
    lose(current_error(), killed_status);
  }
  retired_.remove_if([](const ShellProcess& process) { return process.gone(); });
  if (retired_.empty()) {
    for (const Channel& client : std::exchange(removers_, {})) {
      answer_shell_client(client, protocol::Done{});
    }
  }
  if (has_been_ready_) {
    for (const Channel& client : std::exchange(openers_, {})) {
      answer_shell_client(client, state_);
    }
  }
}

void LastingShell::step() {
  drop_interrupted_commands();
  if (!keeper_.empty() && keeper_.front().status()) {
    const ExitStatus status = *keeper_.front().status();
    lose({ErrorCode::failed, fmt::format("the shell ended at once, with status {}", status.code)},
         status);
  }
  if (phase_ == Phase::absent) {
    if (commands_.empty() && (openers_.empty() || has_been_ready_)) {
      return;
    }
    start();
  }
  ShellProcess& keeper = keeper_.front();
  keeper.advance();
  if (keeper.error()) {
    throw Error(*keeper.error());
  }
  if (is_overdue_) {
    fail(ErrorCode::timed_out, "the shell did not answer in time");
  }
  if (!keeper.running()) {
    return;
  }
  for (const ShellReport& report : std::exchange(reports_, {})) {
    take(report);
  }
  if (phase_ == Phase::running && commands_.front().interruption()) {
    enter(Phase::killing);
  }
  if (phase_ == Phase::killing && !retry_) {
    kill_command();
  }
  if (phase_ == Phase::promoting && !retry_ && !is_frozen_) {
    promote();
  }
  if (prepare_holder() && phase_ == Phase::ready) {
    dispatch();
  }
}

void LastingShell::start() {
  has_worked_ = false;
  watcher_ = 0;
  wake_ = make_open_pipe();
  set_nonblocking(wake_.read);
  set_nonblocking(wake_.write);
  script_ = make_memory_file("shell", shell_loop());
  check(::fchmod(script_.get(), 0444), "protect the shell's script");
  Pipe reports = make_open_pipe();
  report_pipe_ = duplicate(reports.read);
  reader_ = {};
  const auto keep_reports = [this](std::string_view chunk) {
    for (ShellReport& report : reader_.add(chunk)) {
      if (reports_.size() < most_shell_reports) {
        reports_.push_back(std::move(report));
      }
    }
  };
  report_relay_.emplace(host_.loop, std::move(reports.read), Fd(),
                        Relay::Options{.observer = keep_reports});

  std::vector<std::string> programs = process_.args;
  if (programs.empty()) {
    programs.assign(shell_programs.begin(), shell_programs.end());
  }
  spec::Process process = process_;
  process.args = {"-c", shell_launcher};
  // The sandbox may have no init, and then each spare would stay as a zombie.
  process.attributes.adopts_orphans = true;
  // The worker enters the directory for each command, and says so if that has gone.
  process.cwd = has_been_ready_ ? "/" : process.cwd;
  keeper_.emplace_back(host_, std::move(process), std::move(programs),
                       std::array{duplicate(wake_.read), std::move(reports.write),
                                  open_file(current_directory, proc_path(script_), O_RDONLY)});
  enter(Phase::preparing);
}

void LastingShell::take(const ShellReport& report) {
  using enum ShellReport::Kind;
  // The command may end by itself meanwhile, and the spare that it then makes is killed too.
  if (phase_ == Phase::killing) {
    return;
  }
  // After `kill -KILL $$`, the worker may get as far as a report before the keeper dies.
  if (report.kind == done && phase_ == Phase::running && keeper_.front().is_doomed()) {
    return;
  }
  const bool ends_command = report.kind == done && phase_ == Phase::running;
  const bool exits = phase_ == Phase::running && (report.kind == spare || report.kind == left);
  if ((ends_command || exits) && !report.directory.empty()) {
    state_.directory = report.directory;
  }
  if (ends_command) {
    finish_command({.code = report.first});
  } else if (report.kind == done && phase_ == Phase::promoting) {
    enter(Phase::preparing);
  } else if (report.kind == spare && phase_ != Phase::promoting) {
    if (spare_ != 0 && old_spares_.size() < most_shell_reports) {
      old_spares_.push_back(spare_);
    }
    spare_ = report.first;
    worker_ = report.second;
    if (phase_ == Phase::preparing) {
      has_been_ready_ = true;
      enter(Phase::ready);
    }
  } else if (report.kind == exports && phase_ == Phase::running) {
    exports_ = report.script;
  } else if (report.kind == ended && report.second == watcher_) {
    if (phase_ == Phase::running) {
      finish_command({.code = report.first});
    }
    begin_promotion();
  }
}

void LastingShell::drop_interrupted_commands() {
  for (auto next = std::next(commands_.begin(), has_command() ? 1 : 0); next != commands_.end();) {
    const auto command = next++;
    if (const std::optional<ExitStatus> status = command->interruption()) {
      command->finish(*status);
      ended_.splice(ended_.end(), commands_, command);
    }
  }
}

/// Returns whether a command waits, and has a holder.
bool LastingShell::prepare_holder() {
  while (!commands_.empty() && !has_command()) {
    if (holder_.empty()) {
      holder_has_served_ = false;
      pipes_ = {make_shell_pipe(), make_shell_pipe(), make_shell_pipe()};
      spec::Process process = process_;
      process.args = {"-c", "while :; do kill -STOP $$; done"};
      process.cwd = "/";
      holder_.emplace_back(
          host_, std::move(process), std::vector{keeper_.front().program()},
          std::array{duplicate(pipes_[0]), duplicate(pipes_[1]), duplicate(pipes_[2])});
    }
    const ShellProcess& holder = holder_.front();
    if (!holder.error() && !holder.status()) {
      return holder.running();
    }
    // One that has served before was killed meanwhile, and the next may do better.
    if (holder.error() || !holder_has_served_) {
      commands_.front().fail(holder.error().value_or(
          Error(ErrorCode::failed, "the process that holds the shell's streams ended at once")));
      ended_.splice(ended_.end(), commands_, commands_.begin());
    }
    retire(holder_);
  }
  return false;
}

void LastingShell::dispatch() {
  ShellCommand& command = commands_.front();
  dismissed_spares_ = std::exchange(old_spares_, {});
  write_script(script_to_run({.command = command.request().command,
                              .directory = state_.directory,
                              .last_status = last_status_,
                              .old_spares = dismissed_spares_,
                              .holder = holder_.front().inner_pid(),
                              .streams = command.request().streams}));
  oom_kills_ = keeper_.front().count_oom_kills();
  command_start_ = ShellProcess::Moment::now();
  has_worked_ = holder_has_served_ = true;
  enter(Phase::running);
  command.connect(pipes_);
  if (std::exchange(owes_warning_, false)) {
    command.warn(lost_shell_warning);
  }
  check(::write(wake_.write.get(), "\n", 1), "wake the shell");
}

void LastingShell::finish_command(ExitStatus status) {
  if (status.code == killed_status.code && keeper_.front().running()) {
    status.out_of_memory = keeper_.front().count_oom_kills() > oom_kills_;
  }
  last_status_ = status.code;
  phase_ = Phase::preparing;
  ended_.splice(ended_.end(), commands_, commands_.begin());
  ended_.back().finish(status);
  if (!ended_.back().closed()) {
    retire(holder_);
  }
  enter(Phase::preparing);
}

void LastingShell::kill_command() {
  if (keeper_.front().kill_work(worker_, command_start_, spare_)) {
    return retry_soon();
  }
  // It may not have got as far as these.
  for (const pid_t spare : dismissed_spares_) {
    keeper_.front().signal_member(spare, SIGKILL);
  }
  // The worker's last reports must not be taken for the next one's.
  drain_pipe(report_pipe_);
  finish_command(*commands_.front().interruption());
  begin_promotion();
}

void LastingShell::begin_promotion() {
  drain_pipe(wake_.read);
  watcher_ = std::exchange(spare_, 0);
  write_script(script_to_promote(watcher_, std::exchange(exports_, {})));
  enter(Phase::promoting);
}

/// The spare may not have stopped itself yet, so this is repeated until it answers.
void LastingShell::promote() {
  if (!keeper_.front().signal_member(watcher_, SIGCONT)) {
    fail(ErrorCode::failed, "the shell has ended; the sandbox may be out of memory or of pids");
  }
  retry_soon();
}

void LastingShell::write_script(std::string_view script) const {
  check(::ftruncate(script_.get(), 0), "empty the shell's script");
  check(::lseek(script_.get(), 0, SEEK_SET), "rewind the shell's script");
  write_all(script_, script);
}

void LastingShell::lose(const Error& reason, const ExitStatus& status) {
  if (has_command()) {
    commands_.front().warn(lost_shell_warning);
    finish_command(commands_.front().interruption().value_or(status));
  } else if (has_been_ready_) {
    owes_warning_ = true;
  }
  // Starting it again for the same clients could go on for ever.
  if (!has_worked_) {
    fail_clients(reason);
  }
  retire(keeper_);
  retire(holder_);
  report_relay_.reset();
  reports_.clear();
  exports_.clear();
  old_spares_.clear();
  spare_ = 0;
  enter(Phase::absent);
}

void LastingShell::retire(std::list<ShellProcess>& process) {
  for (ShellProcess& one : process) {
    one.end();
  }
  retired_.splice(retired_.end(), process);
}

}  // namespace hutch::sandbox
