#include "runtime/copy/file_calls.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/remove_tree.hpp"
#include "runtime/copy/builder.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/copy/walker.hpp"

namespace hutch::copy {
namespace {

/// The names and link targets of a listing, which must fit a message.
constexpr std::size_t most_listed_bytes = 32 << 20;

std::filesystem::file_type type_of(mode_t mode) {
  using std::filesystem::file_type;
  switch (mode & S_IFMT) {
    case S_IFDIR:
      return file_type::directory;
    case S_IFLNK:
      return file_type::symlink;
    case S_IFIFO:
      return file_type::fifo;
    case S_IFSOCK:
      return file_type::socket;
    case S_IFCHR:
      return file_type::character;
    case S_IFBLK:
      return file_type::block;
    default:
      return file_type::regular;
  }
}

/// An empty `name` means `directory` itself.
FileInfo examine(BorrowedFd directory, const std::string& name, const struct stat& status) {
  FileInfo file{.name = name,
                .type = type_of(status.st_mode),
                .size = static_cast<std::uint64_t>(status.st_size),
                .mode = static_cast<std::filesystem::perms>(status.st_mode & ALLPERMS),
                .modified = std::chrono::system_clock::time_point(to_duration(status.st_mtim))};
  if (S_ISLNK(status.st_mode)) {
    try {
      file.link_target = read_link(directory, name);
    } catch (const Error&) {
      // It has just been replaced, or it is /proc/self, which leads nowhere for us.
    }
  }
  return file;
}

/// A name in a directory, which can be moved or removed.
struct Link {
  Fd directory;
  std::string name;
  struct stat status;
};

PathParts split_movable(const std::string& path) {
  PathParts parts = split_path(path);
  if (parts.name == "." || parts.name == "..") {
    fail(ErrorCode::invalid_argument, "{} does not end in a name", quote(path));
  }
  return parts;
}

Link find_link(const Side& side, const std::string& path) {
  PathParts parts = split_movable(path);
  Fd directory = side.try_find(parts.parent);
  const auto status = directory ? try_status_of(directory, parts.name) : std::nullopt;
  // "link/" could mean the link or the directory that it leads to, so it is refused.
  if (!status || (path.ends_with('/') && !S_ISDIR(status->st_mode))) {
    throw system_error(status ? ENOTDIR : ENOENT, fmt::format("open {}", quote(path)));
  }
  return {std::move(directory), std::move(parts.name), *status};
}

/// Copies `source` to `name` in `directory`, with its owners and modes.
void copy_for_move(const Side& side, const Link& source, BorrowedFd directory,
                   const std::string& name) {
  Options options = side.options();
  options.types = Options::Types::all;
  options.hard_links = Options::HardLinks::of_regular_files;
  options.owners = Options::Owners::mapped;
  Builder builder(directory, options, [](const Entry& entry, BorrowedFd file) {
    copy_one_version(entry.original->file, file);
  });
  const std::uint64_t mount = mount_id_of(source.directory);
  bool is_top = true;
  Walker walker(options, [&](Entry entry) {
    // A mount point could not be removed afterwards.
    if (entry.original != nullptr && entry.original->file &&
        mount_id_of(entry.original->file) != mount) {
      fail(ErrorCode::conflict, "{} is a mount point", quote(entry.name));
    }
    if (std::exchange(is_top, false)) {
      entry.name = name;
    } else if (entry.name == name) {
      fail(ErrorCode::invalid_argument, "another mount shows the destination inside the source");
    }
    builder.add(entry);
  });
  if (!walker.visit(source.directory, source.name)) {
    throw system_error(ENOENT, "open it");
  }
}

/// The destination appears whole or not at all, and the source goes only after that.
void move_by_copy(const Side& side, const Link& source, BorrowedFd directory,
                  const std::string& name) {
  check(::faccessat(source.directory.get(), ".", W_OK, 0), "change the source's directory");
  const std::string temporary = make_temporary_name();
  try {
    copy_for_move(side, source, directory, temporary);
    check(::renameat(directory.get(), temporary.c_str(), directory.get(), name.c_str()),
          "put it in place");
  } catch (const std::exception&) {
    remove_tree(directory, temporary);
    throw;
  }
  remove_tree(source.directory, source.name);
}

/// Two mounts may show one file, and a copy onto itself would then be removed as the source.
bool is_same_file(const Link& source, BorrowedFd directory, const std::string& name) {
  const auto other = try_status_of(directory, name);
  return other && same_inode(*other, source.status);
}

}  // namespace

Listing perform(const Side& side, const Stat& request) {
  Fd file;
  try {
    file = side.open(request.path, O_PATH | O_NOFOLLOW);
  } catch (const Error& error) {
    if (error.error_number() != ENOENT && error.error_number() != ENOTDIR) {
      throw;
    }
    return {};
  }
  FileInfo found = examine(file, "", status_of(file));
  found.name = split_path(request.path).name;
  return {{std::move(found)}};
}

Listing perform(const Side& side, const List& request) {
  const Fd directory = side.open(request.path, O_PATH | O_DIRECTORY);
  Listing listing;
  std::size_t bytes = 0;
  for_each_name(directory, [&](std::string_view view) {
    const std::string name(view);
    if (const auto status = try_status_of(directory, name)) {
      const FileInfo& file = listing.files.emplace_back(examine(directory, name, *status));
      bytes += name.size() + file.link_target.size();
    }
    if (listing.files.size() > most_listed_files || bytes > most_listed_bytes) {
      fail(ErrorCode::invalid_argument, "{} has too many entries to list; use a command for that",
           quote(request.path));
    }
  });
  std::ranges::sort(listing.files, {}, &FileInfo::name);
  return listing;
}

void perform(const Side& side, const ReadRange& request, BorrowedFd stream) {
  const auto open_regular = [&](int flags) {
    Fd file = side.open(request.path, flags);
    if (!S_ISREG(status_of(file).st_mode)) {
      fail(ErrorCode::invalid_argument, "{} is not a regular file", quote(request.path));
    }
    return file;
  };
  // Opening a device can have an effect, so the type is checked first.
  open_regular(O_PATH);
  const Fd file = open_regular(O_RDONLY | O_NONBLOCK);

  constexpr std::uint64_t last_offset = INT64_MAX;
  std::uint64_t position = std::min(request.offset, last_offset);
  const std::uint64_t end = position + std::min(request.length, last_offset - position);
  std::string buffer(chunk_size, '\0');
  while (position < end) {
    const auto read = [&] {
      return ::pread(file.get(), buffer.data(), std::min<std::uint64_t>(chunk_size, end - position),
                     static_cast<off_t>(position));
    };
    const std::size_t count = check(retry_interrupted(read), "read {}", quote(request.path));
    if (count == 0) {
      return;
    }
    send_all(stream, {buffer.data(), count});
    position += count;
  }
}

void perform(const Side& side, const MakeDirectory& request) {
  (void)side.ensure_directory(request.path);
}

void perform(const Side& side, const Move& request) {
  const Link source = find_link(side, request.source);
  const PathParts target = request.destination.ends_with('/')
                               ? PathParts{request.destination, source.name}
                               : split_movable(request.destination);
  const Fd directory = side.ensure_directory(target.parent);
  if (::renameat(source.directory.get(), source.name.c_str(), directory.get(),
                 target.name.c_str()) == 0) {
    return;
  }
  const int error_number = errno;
  const std::string move =
      fmt::format("move {} to {}", quote(request.source), quote(request.destination));
  // Rootless, overlayfs also says this of a directory of the image.
  if (error_number != EXDEV) {
    throw system_error(error_number, move);
  }
  if (!is_same_file(source, directory, target.name)) {
    in_context("cannot " + move, [&] { move_by_copy(side, source, directory, target.name); });
  }
}

void perform(const Side& side, const Remove& request) {
  const Link link = find_link(side, request.path);
  const int flags = S_ISDIR(link.status.st_mode) ? AT_REMOVEDIR : 0;
  if (::unlinkat(link.directory.get(), link.name.c_str(), flags) == 0) {
    return;
  }
  if (errno != ENOTEMPTY) {
    fail_errno("delete {}", quote(request.path));
  }
  if (!request.recursive) {
    fail(ErrorCode::conflict, "the directory {} is not empty; remove it recursively",
         quote(request.path));
  }
  in_context("in " + quote(request.path), [&] { remove_tree(link.directory, link.name); });
}

void check_path(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "a path must not be empty or hold a NUL");
  }
  if (path.size() >= PATH_MAX) {
    fail(ErrorCode::invalid_argument, "a path must be shorter than {} bytes", PATH_MAX);
  }
}

}  // namespace hutch::copy
