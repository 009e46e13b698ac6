#include "base/helper.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mount.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/variable.hpp"

namespace hutch {
namespace {

std::string beside(const std::string& file, std::string_view relative_path) {
  return fmt::format("{}/{}", split_path(file).parent, relative_path);
}

/// pip puts the helpers below the prefix, and the library in
/// PREFIX/lib/pythonX.Y/site-packages/hutch. With --target, the library is in PREFIX/hutch, where
/// the usual path fits.
std::string helpers_of_library(const std::string& library) {
  const std::string usual = beside(library, HELPERS_FROM_LIBRARY);
  const bool is_from_pip = split_path(library).parent.ends_with("-packages/hutch");
  return is_from_pip && ::access(usual.c_str(), F_OK) != 0
             ? beside(library, "../../../" HELPERS_FROM_LIBRARY)
             : usual;
}

/// Starts from the shared library or else the program that this code is part of.
std::string find_helpers() {
  Dl_info info{};
  link_map* module = nullptr;
  const bool found = ::dladdr1(reinterpret_cast<void*>(&find_helpers), &info,
                               reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0;
  if (found && *module->l_name != '\0') {
    const Fd library = open_file(current_directory, module->l_name, O_PATH);
    return helpers_of_library(read_link(current_directory, proc_path(library)));
  }
  const std::string program = read_link(current_directory, "/proc/self/exe");
  // This is the one helper that starts others, which are beside it.
  const PathParts parts = split_path(program);
  return parts.name.starts_with("hutch-serve") ? parts.parent
                                               : beside(program, HELPERS_FROM_PROGRAM);
}

}  // namespace

std::string helper_path(std::string_view name) {
  // This is never destroyed, since a program may remove sandboxes in a destructor at exit.
  static const std::string& directory = *new std::string([] {
    const std::string chosen = secure_variable("HUTCH_HELPER_DIR");
    return chosen.empty() ? find_helpers() : chosen;
  }());
  return fmt::format("{}/{}", directory, name);
}

Fd open_sealed_program(const std::string& path) {
  // A read-only mount that is in no namespace cannot be made writable, and shares the page cache.
  Fd mount(::open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
  // A sandbox's users count as "others" on the host, and a strict umask may have denied them.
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

int run_helper(std::string_view parent, const std::function<void(const Channel&)>& serve) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  const Channel channel(Fd(helper_channel_fd), parent);
  try {
    serve(channel);
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    channel.send_error(current_error());
    return EXIT_FAILURE;
  }
}

}  // namespace hutch
