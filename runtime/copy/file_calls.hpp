#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/files.hpp"
#include "runtime/copy/side.hpp"

// Requests about a container's files that are no copies, and their answers. A process that is
// confined as for a copy performs each.
namespace hutch::copy {

/// Answered by a `Listing` of that one file, or an empty one.
struct Stat {
  static constexpr std::string_view name = "stat-file";
  std::string path;
};

/// Answered by a `Listing`.
struct List {
  static constexpr std::string_view name = "list-files";
  std::string path;
};

struct Listing {
  static constexpr std::string_view name = "listing";
  std::vector<FileInfo> files;
};

/// Comes with a socket, to which the bytes are written as they are.
struct ReadRange {
  static constexpr std::string_view name = "read-range";
  std::string path;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

struct MakeDirectory {
  static constexpr std::string_view name = "make-directory";
  std::string path;
};

struct Move {
  static constexpr std::string_view name = "move-file";
  std::string source;
  std::string destination;
};

struct Remove {
  static constexpr std::string_view name = "remove-file";
  std::string path;
  bool recursive = false;
};

/// Answered by empty `Changes` once none can be missed, and then by others as they happen.
struct Watch {
  static constexpr std::string_view name = "watch-files";
  std::string path;
  bool recursive = false;
};

struct Changes {
  static constexpr std::string_view name = "changes";
  std::vector<FileEvent> events;
};

Listing perform(const Side& side, const Stat& request);
Listing perform(const Side& side, const List& request);
void perform(const Side& side, const ReadRange& request, BorrowedFd stream);
void perform(const Side& side, const MakeDirectory& request);
void perform(const Side& side, const Move& request);
void perform(const Side& side, const Remove& request);

/// Throws if no file can have this path.
void check_path(const std::string& path);

}  // namespace hutch::copy
