#include "runtime/copy/destination.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::copy {
namespace {

/// Where the links at `path` lead, even if nothing is there yet.
Place follow_links(const Side& side, std::string path) {
  constexpr int most_links = 40;
  for (int count = 0; count <= most_links; ++count) {
    PathParts parts = split_path(path);
    Fd directory = side.ensure_directory(parts.parent);
    const auto status = try_status_of(directory, parts.name);
    if (!status || S_ISREG(status->st_mode)) {
      return {std::move(directory), std::move(parts.name)};
    }
    if (!S_ISLNK(status->st_mode)) {
      fail(ErrorCode::invalid_argument, "{} exists, and is not a regular file", quote(path));
    }
    const std::string target = read_link(directory, parts.name);
    path = target.starts_with('/') ? target : fmt::format("{}/{}", parts.parent, target);
  }
  throw system_error(ELOOP, fmt::format("follow {}", quote(path)));
}

}  // namespace

Place find_place(const Side& side, const Destination& destination, bool source_is_directory) {
  const std::string& path = destination.path;
  if (destination.source_name == "." && !source_is_directory) {
    fail(ErrorCode::invalid_argument, "the source is not a directory");
  }
  if (destination.saves) {
    return follow_links(side, path + destination.source_name);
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
