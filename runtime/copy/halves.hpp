#pragma once

#include <functional>
#include <string>

#include "base/fd.hpp"
#include "runtime/copy/side.hpp"
#include "runtime/copy/stream.hpp"

// A copy between processes has a sending and a receiving half, which a stream connects.
namespace hutch::copy {

struct Source {
  std::string path;
  /// Follows a symlink at `path`. Symlinks below it are always copied as symlinks.
  bool follow_link = false;
};

/// Returns the last name in `path`, or "." if it means a directory's contents, as "dir/." does.
std::string name_of_copy(const std::string& path);

/// Sends a file or tree. Devices and sockets in a tree are left out.
void send_tree(const Side& side, const Source& source, Writer& writer,
               const Progress& progress = {});

/// As with `docker cp`, a copy goes into `path` if that is a directory, and otherwise replaces it.
struct Destination {
  std::string path;
  /// The result of `name_of_copy` for the source.
  std::string source_name;
  /// Creates the missing directories of `path`. With a final slash, `path` itself is one of them.
  bool create_parents = false;
  /// Refuses a `path` that is not an existing directory.
  bool must_be_directory = false;
  /// Saves a single file as an editor would: it follows symlinks, and the file keeps its owner.
  bool saves = false;
  /// With `saves`, a file that exists also keeps its mode.
  bool keeps_mode = false;
  /// The copies get the source's uids and gids, and not the receiving side's user.
  bool keeps_owners = false;
  /// With `keeps_owners`, an owner that has no id on the receiving side is left out.
  bool skips_unmapped_owners = false;
  /// With `must_be_directory`, a container's symlink in the place of a directory is followed.
  bool follows_links = false;
};

/// Creates the tree that a stream holds, and merges it with directories that exist. Unless asked
/// to, it follows no symlink below the destination. A file takes its name only when it is complete.
void receive_tree(const Side& side, const Destination& destination, Reader& reader,
                  const Progress& progress = {});

/// Writes the content of the stream's current file, and adds the size of its data to `bytes`.
void receive_file(Reader& reader, BorrowedFd file, std::uint64_t& bytes, const Progress& progress);

using Half = std::function<void(BorrowedFd stream)>;

/// Runs `ours`, connected to the half in the other process. `start_other` passes that process its
/// end of the stream, and `await_other` throws its error. If both fail, the first error is thrown.
void run_halves(const Half& start_other, const Half& ours,
                const std::function<void()>& await_other);

void check_paths(const std::string& source, const std::string& destination);

}  // namespace hutch::copy
