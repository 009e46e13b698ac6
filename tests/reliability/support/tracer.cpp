#include "tests/reliability/support/tracer.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <map>
#include <set>

#include "base/error.hpp"

namespace hutch::test {
namespace {

using Calls = std::map<long, const char*>;

// clang-format off
#define CALL(name) {SYS_##name, #name}
const Calls file_calls = {
    CALL(bind), CALL(copy_file_range), CALL(fallocate), CALL(fchmod), CALL(fchmodat), CALL(fchown),
    CALL(fchownat), CALL(fdatasync), CALL(fsetxattr), CALL(fsync), CALL(ftruncate), CALL(linkat),
    CALL(lsetxattr), CALL(mkdirat), CALL(mknodat), CALL(mount), CALL(openat), CALL(pwrite64),
    CALL(renameat2), CALL(sendfile), CALL(splice), CALL(symlinkat), CALL(syncfs), CALL(unlinkat),
    CALL(utimensat), CALL(write), CALL(writev),
#ifdef __x86_64__
    CALL(mkdir), CALL(rename), CALL(renameat), CALL(rmdir), CALL(symlink), CALL(unlink),
#endif
};
const Calls other_calls = {
    CALL(bpf), CALL(clone), CALL(clone3), CALL(connect), CALL(execve), CALL(execveat),
    CALL(exit_group), CALL(flock), CALL(fsmount), CALL(kill), CALL(listen), CALL(move_mount),
    CALL(pidfd_send_signal), CALL(pivot_root), CALL(sendmsg), CALL(sendto), CALL(setns),
    CALL(umount2), CALL(unshare),
};
#undef CALL
// clang-format on

std::string program_of(pid_t process) {
  std::string path;
  std::getline(std::ifstream(fmt::format("/proc/{}/cmdline", process)), path, '\0');
  return path.substr(path.rfind('/') + 1);
}

/// Belongs to one thread. When that ends, the kernel lets go of all that it still follows.
class Tracer {
 public:
  Tracer(const StepHandler& handler, std::atomic<pid_t>& client)
      : handler_(handler), client_(client) {}

  void attach(pid_t process) {
    constexpr long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                             PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    check(::ptrace(PTRACE_SEIZE, process, 0L, options), "trace process {}", process);
    check(::ptrace(PTRACE_INTERRUPT, process, 0L, 0L), "interrupt process {}", process);
    tasks_.insert(process);
  }

  /// The first child of `shell` is the client.
  void follow(pid_t shell) {
    while (!is_over()) {
      int status = 0;
      // Nobody else moves until we know which of them is the client.
      const pid_t awaited = client_ == 0 ? shell : -1;
      const pid_t task = check(::waitpid(awaited, &status, __WALL | __WNOTHREAD), "await a step");
      if (!WIFSTOPPED(status)) {
        tasks_.erase(task);
        continue;
      }
      tasks_.insert(task);
      const int event = status >> 16;
      if (task == shell && (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK)) {
        client_ = child_of(task);
        tasks_.insert(client_);
        release(task);
        continue;
      }
      // The client may have to become another user before it is `hutch`.
      if (event == PTRACE_EVENT_EXEC && task != shell && task != client_ &&
          !is_followed(program_of(task))) {
        release(task);
        continue;
      }
      if (event == PTRACE_EVENT_STOP && WSTOPSIG(status) == SIGSTOP) {
        ::ptrace(PTRACE_LISTEN, task, 0L, 0L);  // It stays stopped until someone continues it.
        continue;
      }
      const bool at_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
      if (at_call && wanted_ && task != shell) {
        report_step(task);
      }
      // This fails for a task that has been killed, whose end is then the next that we hear of it.
      ::ptrace(wanted_ ? PTRACE_SYSCALL : PTRACE_CONT, task, 0L,
               long{at_call || event != 0 ? 0 : WSTOPSIG(status)});
    }
  }

 private:
  static bool is_followed(const std::string& program) {
    return program.starts_with("hutch") && program != "hutch-init";
  }

  static pid_t child_of(pid_t parent) {
    unsigned long child = 0;
    check(::ptrace(PTRACE_GETEVENTMSG, parent, 0L, &child), "find the client");
    return static_cast<pid_t>(child);
  }

  [[nodiscard]] bool is_over() const {
    return client_ != 0 && !tasks_.contains(client_) && std::ranges::all_of(tasks_, [](pid_t task) {
             const std::string program = program_of(task);
             return program == "hutch-supervisor" || program == "hutch-gateway" ||
                    program == "hutch-networks";
           });
  }

  void release(pid_t task) {
    if (::ptrace(PTRACE_DETACH, task, 0L, 0L) == 0) {
      tasks_.erase(task);
    }
  }

  void report_step(pid_t task) {
    __ptrace_syscall_info info{};
    if (::ptrace(PTRACE_GET_SYSCALL_INFO, task, sizeof info, &info) < 0 ||
        info.op != PTRACE_SYSCALL_INFO_ENTRY) {
      return;
    }
    const auto number = static_cast<long>(info.entry.nr);
    const bool writes = file_calls.contains(number);
    const bool only_opens = number == SYS_openat && (info.entry.args[2] & O_CREAT) == 0;
    if ((writes && !only_opens) || other_calls.contains(number)) {
      const char* call = (writes ? file_calls : other_calls).at(number);
      wanted_ = handler_({.call = call,
                          .previous_call = std::exchange(last_calls_[task], call),
                          .writes = writes,
                          .program = program_of(task),
                          .caller = task,
                          .client = client_,
                          .processes = {tasks_.begin(), tasks_.end()}});
    }
  }

  const StepHandler& handler_;
  std::atomic<pid_t>& client_;
  std::set<pid_t> tasks_;
  std::map<pid_t, std::string> last_calls_;
  bool wanted_ = true;
};

}  // namespace

Outcome run_stepwise(const Words& argv, std::optional<pid_t> supervisor,
                     const StepHandler& handler) {
  // The shell waits until it is traced, and then stays to keep the client's status for us.
  Subprocess shell(Words{"sh", "-c", R"(read -r go; "$@"; exit $?)", "sh"} + argv);
  std::atomic<pid_t> client = 0;
  std::promise<void> attached;
  std::future<void> tracing = std::async(std::launch::async, [&] {
    Tracer tracer(handler, client);
    try {
      tracer.attach(shell.pid());
      if (supervisor) {
        tracer.attach(*supervisor);
      }
    } catch (const Error&) {
      return attached.set_exception(std::current_exception());
    }
    attached.set_value();
    tracer.follow(shell.pid());
  });
  attached.get_future().get();
  shell.send("\n");
  try {
    Outcome outcome = shell.finish();
    tracing.get();
    return outcome;
  } catch (const Error& error) {
    // The client hangs, and so would the tracer.
    if (error.code() == ErrorCode::timed_out && client != 0) {
      ::kill(client, SIGKILL);
    }
    throw;
  }
}

}  // namespace hutch::test
