#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/fd.hpp"

// Copies and compares the data of regular files. Holes are skipped, so they cost nothing.
namespace hutch::copy {

struct DataRange {
  off_t begin;
  off_t end;
};
/// Returns the first run of data between `position` and `end`, or `std::nullopt` if there is none.
std::optional<DataRange> find_data(BorrowedFd file, off_t position, off_t end);

/// Fills the empty file `to`, and shares blocks where the filesystem can. `from` must not change.
void copy_data(BorrowedFd from, BorrowedFd to);
/// Does the same for a file that others may be writing. The copy is one version of the file, or
/// else it throws. `to` must be open for reading too.
void copy_one_version(BorrowedFd from, BorrowedFd to);
/// Returns the content, or `std::nullopt` if the file has changed since `status` was taken.
std::optional<std::string> try_read_version(BorrowedFd file, const struct stat& status);

inline bool same_inode(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}
/// The two files must have the same size.
bool same_content(BorrowedFd one, BorrowedFd other);

/// Whether the file changed so recently that a further change might not show in its times.
bool changed_recently(const struct stat& status);

}  // namespace hutch::copy
