#include "base/files.hpp"

#include <dirent.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <memory>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

Fd open_at(BorrowedFd directory, const std::string& path, int flags, mode_t mode) {
  return Fd(retry_interrupted(
      [&] { return ::openat(directory.get(), path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode); }));
}

std::string read_opened(BorrowedFd file, const std::string& path, std::size_t limit) {
  try {
    return read_all(file, limit);
  } catch (const Error& error) {
    throw with_context(quote(path), error);
  }
}

}  // namespace

Fd open_file(BorrowedFd directory, const std::string& path, int flags, mode_t mode) {
  Fd file = open_at(directory, path, flags, mode);
  if (!file) {
    fail_errno("open {}", quote(path));
  }
  return file;
}

Fd try_open_file(BorrowedFd directory, const std::string& path, int flags) {
  Fd file = open_at(directory, path, flags, 0);
  if (!file && errno != ENOENT) {
    fail_errno("open {}", quote(path));
  }
  return file;
}

Fd open_directory(BorrowedFd directory, const std::string& path) {
  return open_file(directory, path, O_RDONLY | O_DIRECTORY);
}

Fd ensure_directory(BorrowedFd directory, const std::string& path, mode_t mode) {
  // Such a path is the user's own, so a "~" in it was meant for a shell.
  if (directory.get() == current_directory.get()) {
    refuse_tilde(path);
  }
  if (Fd existing = try_open_file(directory, path, O_RDONLY | O_DIRECTORY)) {
    return existing;
  }
  const PathParts parts = split_path(path);
  if (parts.parent != "." && parts.parent != "/") {
    ensure_directory(directory, parts.parent, 0777);
  }
  if (::mkdirat(directory.get(), path.c_str(), mode) < 0 && errno != EEXIST) {
    fail_errno("create the directory {}", quote(path));
  }
  return open_directory(directory, path);
}

struct stat status_of(BorrowedFd fd) {
  struct stat status {};
  check(::fstat(fd.get(), &status), "examine an open file");
  return status;
}

std::optional<struct stat> try_status_of(BorrowedFd directory, const std::string& path) {
  struct stat status {};
  if (::fstatat(directory.get(), path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
    return status;
  }
  if (errno != ENOENT) {
    fail_errno("examine {}", quote(path));
  }
  return std::nullopt;
}

std::string read_link(BorrowedFd directory, const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(directory.get(), path.c_str(), target.data(), target.size());
  if (size < 0) {
    fail_errno("read the link {}", quote(path));
  }
  return {target.data(), static_cast<std::size_t>(size)};
}

void for_each_name(BorrowedFd directory, const std::function<void(std::string_view)>& on_name) {
  // A fresh description has its own position, so threads may list one directory at once.
  Fd fresh = open_directory(directory, ".");
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(fresh.get()), ::closedir);
  if (!stream) {
    fail_errno("list a directory");
  }
  (void)fresh.release();

  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) {
      break;
    }
    if (const std::string_view name = entry->d_name; name != "." && name != "..") {
      on_name(name);
    }
  }
  if (errno != 0) {
    fail_errno("list a directory");
  }
}

std::vector<std::string> list_directory(BorrowedFd directory) {
  std::vector<std::string> names;
  for_each_name(directory, [&](std::string_view name) { names.emplace_back(name); });
  return names;
}

std::string read_file(BorrowedFd directory, const std::string& path, std::size_t limit) {
  return read_opened(open_file(directory, path, O_RDONLY), path, limit);
}

std::optional<std::string> try_read_file(BorrowedFd directory, const std::string& path,
                                         std::size_t limit) {
  const Fd file = try_open_file(directory, path, O_RDONLY);
  if (!file) {
    return std::nullopt;
  }
  return read_opened(file, path, limit);
}

void write_setting(BorrowedFd directory, const std::string& path, std::string_view value) {
  const Fd file = open_file(directory, path, O_WRONLY);
  if (retry_interrupted([&] { return ::write(file.get(), value.data(), value.size()); }) < 0) {
    fail_errno("write {} to {}", quote(value), quote(path));
  }
}

void replace_file(BorrowedFd directory, const std::string& name, std::string_view content,
                  Durability durability, mode_t mode) {
  const std::string temporary = fmt::format(".{}.{}", name, random_hex(8));
  try {
    const Fd file = open_file(directory, temporary, O_WRONLY | O_CREAT | O_EXCL, mode);
    write_all(file, content);
    if (durability == Durability::synced) {
      check(::fsync(file.get()), "sync it");
    }
    check(::renameat(directory.get(), temporary.c_str(), directory.get(), name.c_str()),
          "put it in place");
    if (durability == Durability::synced) {
      check(::fsync(directory.get()), "sync its directory");
    }
  } catch (const Error& error) {
    ::unlinkat(directory.get(), temporary.c_str(), 0);
    throw with_context(fmt::format("saving {}", quote(name)), error);
  }
}

bool remove_file(BorrowedFd directory, const std::string& path) {
  if (::unlinkat(directory.get(), path.c_str(), 0) == 0) {
    return true;
  }
  if (errno != ENOENT) {
    fail_errno("delete {}", quote(path));
  }
  return false;
}

}  // namespace hutch
