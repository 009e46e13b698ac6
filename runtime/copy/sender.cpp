#include "runtime/copy/sender.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/copy/file_sender.hpp"

namespace hutch::copy {
namespace {

/// Whatever a name has been swapped for, opening it neither blocks nor follows a link.
constexpr int read_flags = O_RDONLY | O_NONBLOCK;

Attributes attributes_of(const struct stat& status) {
  return {.permissions = status.st_mode & ALLPERMS,
          .uid = status.st_uid,
          .gid = status.st_gid,
          .linked = status.st_nlink > 1 ? 1U : 0U,
          .modified = status.st_mtim,
          .size = static_cast<std::uint64_t>(status.st_size)};
}

bool can_be_opened(const struct stat& status) {
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
}

class Sender {
 public:
  Sender(Writer& writer, const Progress& progress) : writer_(writer), files_(writer, progress) {}

  /// False if it is nothing that can be copied, or has vanished.
  bool send(BorrowedFd directory, const std::string& name) {
    const auto status = try_status_of(directory, name);
    if (status && can_be_opened(*status)) {
      const Fd file = try_open_file(directory, name, read_flags | O_NOFOLLOW);
      return file && send_opened(file, name);
    }
    if (status && S_ISLNK(status->st_mode)) {
      writer_.write({Kind::symlink, name, attributes_of(*status), read_link(directory, name)});
    } else if (status && S_ISFIFO(status->st_mode)) {
      writer_.write({Kind::fifo, name, attributes_of(*status)});
    } else {
      return false;
    }
    return true;
  }

  bool send_opened(BorrowedFd file, const std::string& name) {
    const struct stat status = status_of(file);
    if (S_ISDIR(status.st_mode)) {
      send_directory(file, name, status);
    } else if (S_ISREG(status.st_mode)) {
      send_file(file, name, status);
    }
    return can_be_opened(status);
  }

  /// Below the top, of the entry in hand.
  [[nodiscard]] std::string path() const { return join(path_, "/"); }

 private:
  void send_directory(BorrowedFd directory, const std::string& name, const struct stat& status) {
    if (path_.size() >= deepest_nesting) {
      fail(ErrorCode::invalid_argument, "directories are nested more than {} deep",
           deepest_nesting);
    }
    writer_.write({Kind::directory, name, attributes_of(status)});
    std::vector<std::string> names = list_directory(directory);
    std::ranges::sort(names);
    for (const std::string& child : names) {
      path_.push_back(child);
      send(directory, child);
      path_.pop_back();
    }
    writer_.write({Kind::leave});
  }

  void send_file(BorrowedFd file, const std::string& name, const struct stat& status) {
    if (status.st_nlink > 1) {
      const auto [first, is_new] = first_names_.try_emplace({status.st_dev, status.st_ino}, path());
      if (!is_new) {
        return writer_.write({Kind::hard_link, name, attributes_of(status), first->second});
      }
    }
    writer_.write({Kind::file, name, attributes_of(status)});
    files_.send(file, status);
  }

  Writer& writer_;
  FileSender files_;
  std::vector<std::string> path_;
  std::map<std::pair<dev_t, ino_t>, std::string> first_names_;
};

bool send_top(const Side& side, const Source& source, Sender& sender) {
  const PathParts parts = split_path(source.path);
  if (source.follow_link || source.path.ends_with('/') || name_of_copy(source.path) == ".") {
    return can_be_opened(status_of(side.open(source.path, O_PATH))) &&
           sender.send_opened(side.open(source.path, read_flags), parts.name);
  }
  const Fd parent = side.try_find(parts.parent);
  if (!parent || !try_status_of(parent, parts.name)) {
    throw system_error(ENOENT, fmt::format("open {}", quote(source.path)));
  }
  return sender.send(parent, parts.name);
}

}  // namespace

std::string name_of_copy(const std::string& path) {
  std::string name = split_path(path).name;
  if (name == "..") {
    name.pop_back();
  }
  return name;
}

void send_tree(const Side& side, const Source& source, Writer& writer, const Progress& progress) {
  Sender sender(writer, progress);
  try {
    if (!send_top(side, source, sender)) {
      fail(ErrorCode::invalid_argument, "{} is not a file, a directory or a link",
           quote(source.path));
    }
  } catch (const Error& error) {
    throw sender.path().empty() ? error
                                : with_context(quote(source.path + "/" + sender.path()), error);
  }
  writer.write({Kind::end});
}

}  // namespace hutch::copy
