#include "runtime/oci/hooks.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <functional>
#include <tuple>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"

namespace hutch::oci {
namespace {

/// The status that hooks are told, in the order of HookStage.
constexpr std::array status_at_stage = {Status::creating, Status::creating, Status::creating,
                                        Status::created,  Status::running,  Status::stopped};

std::string end_of(BorrowedFd file) {
  std::array<char, 2048> buffer;
  const off_t start = std::max<off_t>(status_of(file).st_size - off_t{buffer.size()}, 0);
  const ssize_t size =
      check(::pread(file.get(), buffer.data(), buffer.size(), start), "read its output");
  return std::string(trim({buffer.data(), static_cast<std::size_t>(size)}));
}

/// Changes our working directory while it lives. A bundle may be gone, and a root out of reach of a
/// user namespace. Then "/" is used.
class WorkingDirectory {
 public:
  explicit WorkingDirectory(const std::string& path) : previous_(::open(".", O_PATH | O_CLOEXEC)) {
    if (::chdir(path.c_str()) < 0) {
      check(::chdir("/"), "enter /");
    }
  }
  WorkingDirectory(const WorkingDirectory&) = delete;
  WorkingDirectory& operator=(const WorkingDirectory&) = delete;
  ~WorkingDirectory() {
    // This fails only for a directory that we may not search, and so have no use for.
    std::ignore = ::fchdir(previous_.get());
  }

 private:
  Fd previous_;
};

void run_hook(const Hook& hook, const std::string& state) {
  // These are files, because a hook might not read a pipe, or might leave a daemon that holds one.
  const Fd input = make_memory_file("state", state);
  const Fd output = make_memory_file("output", "");
  Child child = spawn({.argv = hook.args,
                       .fds = {input, output, output},
                       .environment = hook.env,
                       .new_session = true,
                       .path = hook.path});
  if (hook.timeout && !wait_for(open_pidfd(child.pid()), POLLIN, *hook.timeout)) {
    ::kill(-child.pid(), SIGKILL);
    fail(ErrorCode::timed_out, "it was still running after {} s", hook.timeout->count());
  }
  if (const int status = child.wait().value(); status != 0) {
    fail(ErrorCode::failed, "it ended with {} {}, and said {}",
         WIFEXITED(status) ? "status" : "signal",
         WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), quote(end_of(output)));
  }
}

/// Gives a hook the directory and the variables that its stage has in other runtimes.
void run_in_place(Hook hook, HookStage stage, const spec::Spec& spec, const std::string& bundle,
                  const std::string& state) {
  if (stage == HookStage::start_container) {
    // We are the container's process, and so already in its directory.
    hook.env = hook.env.value_or(spec.process.env);
    return run_hook(hook, state);
  }
  const std::string& root = spec.root.mount_point.empty() ? spec.root.path : spec.root.mount_point;
  const WorkingDirectory directory(stage == HookStage::create_container ? root : bundle);
  run_hook(hook, state);
}

void run_each(const Config& config, HookStage stage, const Container& container, pid_t pid,
              const std::function<void(const Error&)>& on_failure) {
  const auto hooks = config.hooks.find(stage);
  if (hooks == config.hooks.end()) {
    return;
  }
  const std::string state =
      container.state(status_at_stage.at(static_cast<std::size_t>(stage)), pid);
  for (const Hook& hook : hooks->second) {
    try {
      run_in_place(hook, stage, config.spec, container.record.bundle, state);
    } catch (const Error& error) {
      on_failure(with_context(fmt::format("{} ({})", hook.origin, printable(hook.path)), error));
    }
  }
}

}  // namespace

void run_hooks(const Config& config, HookStage stage, const Container& container, pid_t pid) {
  run_each(config, stage, container, pid, [](const Error& error) { throw error; });
}

void run_poststop_hooks(const Config& config, const Container& container, const Log& log) {
  run_each(config, HookStage::poststop, container, 0,
           [&](const Error& error) { log.warn(error.message()); });
}

}  // namespace hutch::oci
