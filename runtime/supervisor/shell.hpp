#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "runtime/supervisor/shell_command.hpp"
#include "runtime/supervisor/shell_dialogue.hpp"
#include "runtime/supervisor/shell_process.hpp"

namespace hutch::sandbox {

/// A lasting shell. It is these processes of the image's own shell, which run shell_loop.sh:
///
/// - The keeper is the first. It is $$, holds our pipes and reaps orphans. If it dies, all do.
/// - The worker runs each command in itself, so the command can change it.
/// - The watcher is the worker's parent, and reports how that ended.
/// - The spare is a stopped fork of the worker, made after each command and at its exit. If the
///   worker ends or must be killed, the spare becomes the watcher of a new one. No shell can write
///   all its state down, or be made to leave any loop, and a fork needs neither.
/// - The holder keeps the commands' pipes where the worker can open them, in /proc. If a command
///   leaves a process with those open, the next gets a new holder, and so none of its output.
///
/// Callbacks only take notes, and `advance` acts on them.
class LastingShell {
 public:
  /// `process` is the whole of what `origin` asks for. Commands that have ended go to `ended`.
  LastingShell(const ShellHost& host, protocol::OpenShell origin, spec::Process process,
               std::list<ShellCommand>& ended);
  LastingShell(const LastingShell&) = delete;
  LastingShell& operator=(const LastingShell&) = delete;

  [[nodiscard]] const protocol::ShellState& state() const { return state_; }

  /// These three answer the client when they can.
  void open(Channel client);
  void run(Channel client, protocol::RunInShell request);
  void remove(Channel client);

  /// Call it after each turn of the loop.
  void advance();
  void set_frozen(bool frozen);
  /// Tells every client that waits.
  void fail_clients(const Error& error);

  [[nodiscard]] bool has_clients() const { return !commands_.empty() || !openers_.empty(); }
  [[nodiscard]] bool is_being_removed() const { return is_removed_; }
  /// Whether it can be destroyed.
  [[nodiscard]] bool finished() const;

 private:
  enum class Phase {
    /// There is no keeper.
    absent,
    /// The worker has yet to report a spare.
    preparing,
    ready,
    /// In these two, the first of `commands_` is the worker's.
    running,
    killing,
    /// The spare has been told to take over, and has not done so yet.
    promoting,
  };

  [[nodiscard]] bool has_command() const;
  void step();
  void enter(Phase phase);
  void start_deadline();
  void retry_soon();

  void start();
  void take(const ShellReport& report);
  void drop_interrupted_commands();
  bool prepare_holder();
  void dispatch();
  void finish_command(ExitStatus status);
  void kill_command();
  void begin_promotion();
  void promote();
  void write_script(std::string_view script) const;
  /// Ends all its processes. `status` is for the command that is running.
  void lose(const Error& reason, const ExitStatus& status);
  void retire(std::list<ShellProcess>& process);

  ShellHost host_;
  protocol::ShellState state_;
  spec::Process process_;
  std::list<ShellCommand>& ended_;
  std::list<ShellCommand> commands_;
  std::vector<Channel> openers_;
  std::vector<Channel> removers_;

  /// The first two have at most one, which moves to the third until it has gone.
  std::list<ShellProcess> keeper_;
  std::list<ShellProcess> holder_;
  std::list<ShellProcess> retired_;
  ShellPipes pipes_;
  /// A line on this pipe tells the worker that the script has a command.
  Pipe wake_;
  Fd script_;
  Fd report_pipe_;
  std::optional<Relay> report_relay_;
  ShellReportReader reader_;
  std::vector<ShellReport> reports_;

  Phase phase_ = Phase::absent;
  /// As the sandbox numbers them. The first watcher counts as 0.
  pid_t worker_ = 0;
  pid_t watcher_ = 0;
  pid_t spare_ = 0;
  /// Those that the next command is to kill, and those that the last one was.
  std::vector<pid_t> old_spares_;
  std::vector<pid_t> dismissed_spares_;
  /// What the last worker left for the spare, which is older.
  std::string exports_;
  ShellProcess::Moment command_start_;
  std::int64_t oom_kills_ = 0;
  int last_status_ = 0;
  bool has_been_ready_ = false;
  /// Whether this keeper has been given a command.
  bool has_worked_ = false;
  bool holder_has_served_ = false;
  /// It was lost between two commands, and nobody has been told.
  bool owes_warning_ = false;
  bool is_removed_ = false;
  bool is_frozen_ = false;
  bool is_overdue_ = false;
  EventLoop::Watch deadline_;
  EventLoop::Watch retry_;
};

}  // namespace hutch::sandbox
