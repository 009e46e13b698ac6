#include "base/spawn.hpp"

#include <dlfcn.h>
#include <link.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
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

std::string beside(const std::string& file, std::string_view relative_path) {
  return fmt::format("{}/{}", split_path(file).parent, relative_path);
}

/// Starts from the shared library or else the program that this code is part of.
std::string find_helpers() {
  Dl_info info{};
  link_map* module = nullptr;
  const bool found = ::dladdr1(reinterpret_cast<void*>(&find_helpers), &info,
                               reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0;
  if (found && *module->l_name != '\0') {
    const Fd library = open_file(current_directory, module->l_name, O_PATH);
    return beside(read_link(current_directory, proc_path(library)), HELPERS_FROM_LIBRARY);
  }
  return beside(read_link(current_directory, "/proc/self/exe"), HELPERS_FROM_PROGRAM);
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
  if (options.program) {
    program = proc_path(BorrowedFd(static_cast<int>(fds.size())));
    fds.push_back(options.program);
  }

  std::vector<std::string> words = options.argv;
  if (options.as_namespace_root && ::geteuid() != 0) {
    words.insert(words.begin(),
                 {"hutch-unshare", std::exchange(program, helper_path("hutch-unshare"))});
  }

  FileActions actions;
  const std::vector<Fd> copies = arrange_fds(actions, fds);
  Attributes attributes;
  reset_signals(attributes, options.new_session ? POSIX_SPAWN_SETSID : 0);
  const std::vector<char*> argv = c_strings(words);
  const auto environment =
      options.environment ? c_strings(*options.environment) : std::vector<char*>();

  pid_t pid = 0;
  const int error_number =
      ::posix_spawnp(&pid, program.c_str(), actions.get(), attributes.get(), argv.data(),
                     options.environment ? environment.data() : environ);
  if (error_number != 0) {
    throw system_error(error_number, fmt::format("start {}", quote(options.argv[0])));
  }
  return Child(pid);
}

std::string helper_path(std::string_view name) {
  // Never destroyed: a program may remove its sandboxes from a destructor that runs at exit.
  static const std::string& directory = *new std::string([] {
    if (const char* chosen = ::secure_getenv("HUTCH_HELPER_DIR");
        chosen != nullptr && *chosen != 0) {
      return std::string(chosen);
    }
    return find_helpers();
  }());
  return fmt::format("{}/{}", directory, name);
}

Fd open_sealed_program(const std::string& path) {
  // A read-only mount that is in no namespace cannot be made writable, and shares the page cache.
  Fd mount(::open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
  // A sandbox's users are nobody to the host, and a strict umask may have shut them out.
  if (mount && (status_of(mount).st_mode & S_IXOTH) != 0 &&
      ::mount_setattr(mount.get(), "", AT_EMPTY_PATH, &read_only, sizeof read_only) == 0) {
    return mount;
  }
  constexpr std::size_t largest_program = std::size_t{1} << 30;
  Fd copy = make_memory_file("hutch", read_file(current_directory, path, largest_program));
  check(::fcntl(copy.get(), F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE),
        "seal a copy of {}", quote(path));
  return copy;
}

}  // namespace hutch
