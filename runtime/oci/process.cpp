#include "runtime/oci/process.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <span>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "base/variable.hpp"
#include "runtime/container/container.hpp"
#include "runtime/oci/foreground.hpp"

namespace hutch::oci {
namespace {

void send_descriptor(const std::string& socket_path, std::string_view message, BorrowedFd fd) {
  const Fd socket = try_connect_in(current_directory, socket_path, SOCK_STREAM);
  if (!socket) {
    fail_errno("connect to {}", quote(socket_path));
  }
  const ssize_t sent =
      check(send_with_fds(socket, message, {&fd, 1}), "send to {}", quote(socket_path));
  send_all(socket, message.substr(sent));
}

void set_scheduler(pid_t pid, const spec::Scheduler& wanted) {
  // The first version of struct sched_attr, then the clamps, for which a config has no values.
  struct {
    std::uint32_t size;
    std::uint32_t policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::array<std::uint64_t, 3> times;
    std::array<std::uint32_t, 2> clamps;
  } attributes{sizeof attributes, wanted.policy,   wanted.flags,
               wanted.nice,       wanted.priority, {wanted.runtime, wanted.deadline, wanted.period},
               {0, 1024}};
  check(::syscall(SYS_sched_setattr, pid, &attributes, 0), "apply process.scheduler");
}

}  // namespace

int count_preserved_fds(const Arguments& arguments, std::vector<std::string>& variables) {
  const bool for_us = variable("LISTEN_PID") == std::to_string(::getpid());
  const int sockets = for_us ? parse_integer<std::uint16_t>(variable("LISTEN_FDS")).value_or(0) : 0;
  if (sockets > 0) {
    variables = {fmt::format("LISTEN_FDS={}", sockets), "LISTEN_PID=1"};
  }
  const auto further = parse_integer<std::uint16_t>(arguments.value("preserve-fds", "0"));
  if (!further) {
    fail(ErrorCode::invalid_argument, "--preserve-fds takes a count");
  }
  return sockets + *further;
}

void plan_terminal(const Arguments& arguments, bool detached, spec::Process& process) {
  const bool has_socket = !arguments.value("console-socket").empty();
  if (has_socket && !process.terminal) {
    fail(ErrorCode::invalid_argument, "--console-socket needs process.terminal");
  }
  if (process.terminal && detached && !has_socket) {
    fail(ErrorCode::invalid_argument,
         "process.terminal needs --console-socket, unless hutch-oci stays in the foreground");
  }
  if (process.terminal && process.terminal->rows == 0 && !has_socket) {
    process.terminal = terminal_size();
  }
}

Process::Process(container::Stages stages)
    : first_stage_(std::move(stages.first)), handshake_(std::move(stages.handshake)) {
  adopt();
}

void Process::adopt() {
  if (!child_ && pid() != 0) {
    child_.emplace(pid());
    // Until it is reaped, it counts against the limit on pids.
    first_stage_.wait();
  }
}

void Process::await_ready(const std::function<void()>& once_mounted) {
  while (!handshake_.awaits_go()) {
    handshake_.advance();
    adopt();
    if (handshake_.awaits_pivot()) {
      once_mounted();
      handshake_.go();
    }
  }
  terminal_ = handshake_.take_terminal();
}

void Process::schedule(const spec::Attributes& attributes) const {
  if (attributes.scheduler) {
    set_scheduler(pid(), *attributes.scheduler);
  }
  if (attributes.io_priority) {
    constexpr int one_process = 1;
    check(::syscall(SYS_ioprio_set, one_process, pid(), *attributes.io_priority),
          "apply process.ioPriority");
  }
}

void Process::report_to_engine(const Arguments& arguments) {
  if (const std::string socket = arguments.value("console-socket"); !socket.empty()) {
    const Fd master = std::move(terminal_);
    // Engines expect a blocking descriptor.
    check(::fcntl(master.get(), F_SETFL, 0), "make the terminal block");
    send_descriptor(socket, "/dev/ptmx", master);
  }
  if (const std::string file = arguments.value("pid-file"); !file.empty()) {
    const PathParts path = split_path(file);
    replace_file(open_directory(current_directory, path.parent), path.name, std::to_string(pid()),
                 Durability::cached, 0644);
  }
}

int Process::wait_in_foreground(BorrowedFd signals) {
  relay_until_end(pid(), signals, terminal_);
  return container::decode_wait_status(child_->wait().value(), false).code;
}

void await_exec(container::Handshake& handshake, const Config& config, const Container& container) {
  handshake.go();
  while (!handshake.finished()) {
    handshake.advance();
    if (const Fd listener = handshake.take_listener()) {
      const Json message = {{"ociVersion", specification_version},
                            {"fds", {"seccompFd"}},
                            {"pid", handshake.pid()},
                            {"metadata", config.agent_metadata},
                            {"state", parse_json(container.state(container.status()))}};
      in_context("linux.seccomp.listenerPath",
                 [&] { send_descriptor(config.agent_path, message.dump(), listener); });
    }
  }
}

void set_affinity(pid_t pid, const BitMask& cpus) {
  if (!cpus.empty()) {
    check(::syscall(SYS_sched_setaffinity, pid, std::span(cpus).size_bytes(), cpus.data()),
          "apply process.execCPUAffinity");
  }
}

void reset_affinity(pid_t pid) {
  std::array<unsigned char, most_processors / CHAR_BIT> all{};
  all.fill(UCHAR_MAX);
  // Nobody asked for this, so a host that forbids the call is no error.
  ::syscall(SYS_sched_setaffinity, pid, all.size(), all.data());
}

}  // namespace hutch::oci
