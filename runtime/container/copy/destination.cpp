#include "runtime/container/copy/destination.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::copy {

Place find_place(const Side& side, const Destination& destination, bool source_is_directory) {
  const std::string& path = destination.path;
  if (destination.source_name == "." && !source_is_directory) {
    fail(ErrorCode::invalid_argument, "the source is not a directory");
  }
  if (destination.create_parents && path.ends_with('/')) {
    return {side.ensure_directory(path), destination.source_name};
  }

  Fd existing = side.try_find(path);
  const mode_t mode = existing ? status_of(existing).st_mode : 0;
  if (S_ISDIR(mode)) {
    return {std::move(existing), destination.source_name};
  }
  if (existing && (source_is_directory || !S_ISREG(mode))) {
    fail(ErrorCode::invalid_argument, "{} exists, and is not a {}", quote(path),
         source_is_directory ? "directory" : "regular file or a directory");
  }
  if (destination.must_be_directory || (path.ends_with('/') && !source_is_directory)) {
    fail(ErrorCode::not_found, "there is no directory {}", quote(path));
  }
  const PathParts parts = split_path(path);
  // /dev/stdout may lead to a regular file, and the link must not be replaced by one.
  if (side.is_host() && existing && (parts.parent == "/dev" || path.starts_with("/dev/fd/"))) {
    fail(ErrorCode::invalid_argument, "{} cannot be replaced; name a file", quote(path));
  }
  return {destination.create_parents ? side.ensure_directory(parts.parent)
                                     : side.open(parts.parent, O_PATH | O_DIRECTORY),
          parts.name};
}

}  // namespace hutch::copy
