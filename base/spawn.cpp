#include "base/spawn.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "base/own_namespace.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

void check_preparation(int error_number) {
  if (error_number != 0) {
    throw system_error(error_number, "prepare to start a program");
  }
}

/// Owns one of posix_spawn's two argument objects.
template <class T, int (*Init)(T*), int (*Destroy)(T*)>
class SpawnObject {
 public:
  SpawnObject() { check_preparation(Init(&object_)); }
  SpawnObject(const SpawnObject&) = delete;
  SpawnObject& operator=(const SpawnObject&) = delete;
  ~SpawnObject() { Destroy(&object_); }

  T* get() { return &object_; }

 private:
  T object_{};
};

using FileActions = SpawnObject<posix_spawn_file_actions_t, ::posix_spawn_file_actions_init,
                                ::posix_spawn_file_actions_destroy>;
using Attributes =
    SpawnObject<posix_spawnattr_t, ::posix_spawnattr_init, ::posix_spawnattr_destroy>;

/// Returns copies that must stay open until the child has started.
std::vector<Fd> arrange_fds(FileActions& actions, const std::vector<BorrowedFd>& fds) {
  const auto count = static_cast<int>(fds.size());
  std::vector<Fd> copies;
  for (int target = 0; target < count; ++target) {
    if (!fds[target]) {
      check_preparation(
          ::posix_spawn_file_actions_addopen(actions.get(), target, "/dev/null", O_RDWR, 0));
      continue;
    }
    // A copy above all the targets cannot be overwritten before its turn.
    const Fd& copy = copies.emplace_back(duplicate(fds[target], count));
    check_preparation(::posix_spawn_file_actions_adddup2(actions.get(), copy.get(), target));
  }
  check_preparation(::posix_spawn_file_actions_addclosefrom_np(actions.get(), count));
  return copies;
}

void reset_signals(Attributes& attributes, int further_flags) {
  sigset_t signals;
  ::sigemptyset(&signals);
  check_preparation(::posix_spawnattr_setsigmask(attributes.get(), &signals));
  ::sigfillset(&signals);
  check_preparation(::posix_spawnattr_setsigdefault(attributes.get(), &signals));
  const int flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | further_flags;
  check_preparation(::posix_spawnattr_setflags(attributes.get(), static_cast<short>(flags)));
}

std::vector<std::string> own_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

}  // namespace

Child::~Child() {
  // Once the host program has reaped our child, its pid may be someone else's.
  if (pid_ != 0 && ::waitpid(pid_, nullptr, WNOHANG) == 0) {
    ::kill(pid_, SIGKILL);
    wait();
  }
}

std::optional<int> Child::wait() {
  int status = 0;
  const pid_t pid = release();
  if (pid == 0 || retry_interrupted([&] { return ::waitpid(pid, &status, 0); }) < 0) {
    return std::nullopt;
  }
  return status;
}

Child spawn(const SpawnOptions& options) {
  std::vector<BorrowedFd> fds = options.fds;
  fds.resize(std::max<std::size_t>(fds.size(), 3));
  std::string program = options.path.empty() ? options.argv.at(0) : options.path;
  const bool unshares = options.as_namespace_root && ::geteuid() != 0;
  // Without root we could only seal a copy, so we leave it to hutch-unshare.
  const Fd sealed = options.sealed && !unshares ? open_sealed_program(program) : Fd();
  if (const BorrowedFd opened = sealed ? BorrowedFd(sealed) : options.program) {
    program = proc_path(BorrowedFd(static_cast<int>(fds.size())));
    fds.push_back(opened);
  }

  std::optional<std::vector<std::string>> variables = options.environment;
  if (options.logs && debug_output()) {
    variables = variables.value_or(own_environment());
    // The first entry of a name wins over one that we inherited.
    variables->insert(variables->begin(), debug_variable_for_child(static_cast<int>(fds.size())));
    fds.push_back(debug_output());
  }

  std::vector<std::string> words = options.argv;
  if (unshares) {
    words.insert(words.begin(),
                 {"hutch-unshare", std::exchange(program, helper_path("hutch-unshare"))});
    if (options.sealed) {
      words.insert(words.begin() + 1, seal_flag);
    }
    if (options.user_namespace) {
      words.insert(words.begin() + 1, {join_flag, std::to_string(fds.size())});
      fds.push_back(options.user_namespace);
    }
  }

  FileActions actions;
  const std::vector<Fd> copies = arrange_fds(actions, fds);
  Attributes attributes;
  reset_signals(attributes, options.new_session ? POSIX_SPAWN_SETSID : 0);
  const std::vector<char*> argv = c_strings(words);
  const auto environment = variables ? c_strings(*variables) : std::vector<char*>();

  pid_t pid = 0;
  const int error_number = ::posix_spawnp(&pid, program.c_str(), actions.get(), attributes.get(),
                                          argv.data(), variables ? environment.data() : environ);
  if (error_number != 0) {
    throw system_error(error_number, fmt::format("start {}", quote(options.argv[0])));
  }
  return Child(pid);
}

}  // namespace hutch
