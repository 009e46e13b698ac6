#include "base/output_file.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace hutch {

void write_output_file(const std::string& path, const std::function<void(BorrowedFd)>& write) {
  const Fd existing = try_open_file(current_directory, path, O_PATH);
  const bool names_a_descriptor = path == "/dev/stdout" || path == "/dev/stderr" ||
                                  path.starts_with("/dev/fd/") ||
                                  path.starts_with("/proc/self/fd/");
  if (names_a_descriptor || path.ends_with('/') ||
      (existing && !S_ISREG(status_of(existing).st_mode))) {
    write(open_file(current_directory, path, O_WRONLY | (names_a_descriptor ? O_APPEND : 0)));
    return;
  }
  const PathParts target =
      split_path(existing ? read_link(current_directory, proc_path(existing)) : path);
  const Fd directory = open_directory(current_directory, target.parent);
  const std::string temporary = ".hutch-" + random_hex(16);

  // A file without a name vanishes even if we are killed, but not every filesystem has them.
  Fd file(::openat(directory.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  const bool unnamed = static_cast<bool>(file);
  if (!unnamed) {
    file = open_file(directory, temporary, O_WRONLY | O_CREAT | O_EXCL, 0600);
  }
  try {
    write(file);
    check(::fsync(file.get()), "sync it");
    if (unnamed) {
      check(::linkat(AT_FDCWD, proc_path(file).c_str(), directory.get(), temporary.c_str(),
                     AT_SYMLINK_FOLLOW),
            "give it a name");
    }
    check(::renameat(directory.get(), temporary.c_str(), directory.get(), target.name.c_str()),
          "put it in place");
  } catch (const std::exception&) {
    ::unlinkat(directory.get(), temporary.c_str(), 0);
    throw;
  }
}

}  // namespace hutch
