#include "base/root.hpp"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"

namespace hutch {
namespace {

constexpr int most_links = 40;

}  // namespace

Fd open_resolving(BorrowedFd directory, const std::string& path, int flags, mode_t mode,
                  unsigned resolve) {
  if (path.find('\0') != std::string::npos) {
    errno = EINVAL;
    return {};
  }
  flags |= (flags & O_PATH) != 0 ? O_CLOEXEC : O_CLOEXEC | O_NOCTTY;
  open_how how{.flags = static_cast<unsigned>(flags), .mode = mode, .resolve = resolve};
  // A rename or mount anywhere on the host makes a lookup through ".." fail with EAGAIN.
  for (int attempts_left = 1000;; --attempts_left) {
    Fd file(::syscall(SYS_openat2, directory.get(), path.c_str(), &how, sizeof how));
    if (file || (errno != EAGAIN && errno != EINTR) || attempts_left == 0) {
      return file;
    }
  }
}

Root Root::at(const std::string& path) {
  return Root(open_file(current_directory, path, O_PATH | O_DIRECTORY));
}

Fd Root::resolve(const std::string& path, int flags, mode_t mode) const {
  return open_resolving(directory_, path, flags, mode, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

Fd Root::open(const std::string& path, int flags, mode_t mode) const {
  Fd file = resolve(path, flags, mode);
  if (!file) {
    fail_errno("open {}", quote(path));
  }
  return file;
}

Fd Root::try_open(const std::string& path, int flags) const {
  Fd file = resolve(path, flags, 0);
  if (!file && errno != ENOENT) {
    fail_errno("open {}", quote(path));
  }
  return file;
}

Fd Root::ensure(const std::string& path, mode_t type, const OnCreate& on_create,
                int& links_left) const {
  const int flags = type == S_IFDIR ? O_PATH | O_DIRECTORY : O_PATH;
  if (Fd existing = try_open(path, flags)) {
    return existing;
  }
  const auto [parent_path, name] = split_path(path);
  const Fd parent = ensure(parent_path, S_IFDIR, on_create, links_left);
  const int result = type == S_IFDIR ? ::mkdirat(parent.get(), name.c_str(), 0755)
                                     : ::mknodat(parent.get(), name.c_str(), type | 0644, 0);
  if (result == 0) {
    Fd created = open_file(parent, name, flags | O_NOFOLLOW);
    if (on_create) {
      on_create(created);
    }
    return created;
  }
  if (errno != EEXIST) {
    fail_errno("create {}", quote(path));
  }

  const auto status = try_status_of(parent, name);
  if (!status || !S_ISLNK(status->st_mode)) {
    return open(path, flags);
  }
  if (--links_left < 0) {
    throw system_error(ELOOP, fmt::format("create {}", quote(path)));
  }
  const std::string target = read_link(parent, name);
  return ensure(target.starts_with('/') ? target : parent_path + "/" + target, type, on_create,
                links_left);
}

Fd Root::ensure_directory(const std::string& path, const OnCreate& on_create) const {
  int links_left = most_links;
  return ensure(path, S_IFDIR, on_create, links_left);
}

Fd Root::ensure_file(const std::string& path) const {
  int links_left = most_links;
  return ensure(path, S_IFREG, {}, links_left);
}

std::optional<std::string> Root::try_read_file(const std::string& path, std::size_t limit) const {
  const Fd file = try_open(path, O_RDONLY | O_NONBLOCK);
  if (!file) {
    return std::nullopt;
  }
  if (!S_ISREG(status_of(file).st_mode)) {
    fail(ErrorCode::invalid_argument, "{} is not a regular file", quote(path));
  }
  return in_context(quote(path), [&] { return read_all(file, limit); });
}

}  // namespace hutch
