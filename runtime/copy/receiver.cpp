#include "runtime/copy/receiver.hpp"

#include <linux/openat2.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::copy {
namespace {

/// The name under which an entry is made. Unless it has been renamed, it goes with its owner.
class Draft {
 public:
  Draft(BorrowedFd directory, const std::string& name) : directory_(directory), name_(name) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!renamed_) {
      ::unlinkat(directory_.get(), name_.c_str(), 0);
    }
  }

  bool try_rename(const std::string& name) {
    renamed_ = ::renameat(directory_.get(), name_.c_str(), directory_.get(), name.c_str()) == 0;
    return renamed_;
  }

 private:
  BorrowedFd directory_;
  const std::string& name_;
  bool renamed_ = false;
};

std::array<timespec, 2> times_of(const Attributes& attributes) {
  return {timespec{.tv_nsec = UTIME_OMIT}, attributes.modified};
}

/// The usual modes are right from the start. Others wait until the file has its owner and group.
mode_t mode_of_draft(const Entry& entry) {
  const mode_t wanted = entry.attributes.permissions;
  return wanted == 0644 || wanted == 0755 ? wanted : 0600;
}

void write_at(BorrowedFd file, Reader::Data data) {
  while (!data.bytes.empty()) {
    const auto write = [&] {
      return ::pwrite(file.get(), data.bytes.data(), data.bytes.size(),
                      static_cast<off_t>(data.offset));
    };
    const ssize_t count = check(retry_interrupted(write), "write it");
    data.bytes.remove_prefix(count);
    data.offset += count;
  }
}

constexpr mode_t set_id_bits = S_ISUID | S_ISGID;

/// Whether a new file in its place would lose its other names, its ACL or a user's attributes.
bool is_irreplaceable(BorrowedFd file) {
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(::flistxattr(file.get(), names.data(), names.size()), 0));
  return status_of(file).st_nlink > 1 ||
         std::ranges::any_of(split(names, '\0'), [](std::string_view name) {
           return name.starts_with("user.") || name.starts_with("system.");
         });
}

/// For a file that cannot be replaced, such as /etc/hosts, which is a mount point.
Fd rewrite(BorrowedFd directory, const std::string& name, BorrowedFd whole) {
  Fd file = open_file(directory, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
  const struct stat status = status_of(file);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::invalid_argument, "it is a mount point, and not a regular file");
  }
  // New content does not inherit the privilege of the old.
  if ((status.st_mode & set_id_bits) != 0) {
    check(::fchmod(file.get(), status.st_mode & ALLPERMS & ~set_id_bits), "set its mode");
  }
  const off_t size = status_of(whole).st_size;
  // A full disk is then found out before the old content is touched.
  if (size > 0 && ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno == ENOSPC) {
    fail_errno("write it");
  }
  for (off_t position = 0;
       check(::sendfile(file.get(), whole.get(), &position, chunk_size), "write it") > 0;) {
  }
  check(::ftruncate(file.get(), size), "set its size");
  return file;
}

class Receiver {
 public:
  Receiver(const Side& side, const Destination& destination, Reader& reader,
           const Progress& progress)
      : side_(side), destination_(destination), reader_(reader), progress_(progress) {}

  void receive(BorrowedFd directory, const Entry& entry) {
    path_.push_back(entry.name);
    if (entry.kind == Kind::directory) {
      receive_directory(directory, entry);
    } else if (entry.kind == Kind::file) {
      receive_file(directory, entry);
    } else if (entry.kind == Kind::hard_link) {
      receive_hard_link(directory, entry);
    } else {
      receive_special(directory, entry);
    }
    path_.pop_back();
  }

  /// Of the entry in hand.
  [[nodiscard]] std::string path() const { return join(path_, "/"); }

 private:
  void receive_directory(BorrowedFd parent, const Entry& entry) {
    const bool is_new = ::mkdirat(parent.get(), entry.name.c_str(), 0700) == 0;
    if (!is_new && errno != EEXIST) {
      fail_errno("create it");
    }
    const Fd directory = open_file(parent, entry.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (!top_) {
      top_ = directory;
    }
    for (Entry child = reader_.read(); child.kind != Kind::leave; child = reader_.read()) {
      receive(directory, child);
    }
    // A tar may name a directory only after its content.
    const bool is_implied = entry.attributes.modified.tv_nsec == UTIME_NOW;
    if (is_new && is_implied) {
      implied_.insert(status_of(directory).st_ino);
    }
    if (is_new || (!is_implied && implied_.erase(status_of(directory).st_ino) > 0)) {
      set_attributes(directory, entry.attributes, !side_.is_host());
    }
  }

  void receive_file(BorrowedFd directory, const Entry& entry) {
    const Fd old = destination_.saves
                       ? try_open_file(directory, entry.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
                       : Fd();
    const Fd file = open_file(directory, draft_name_, O_RDWR | O_CREAT | O_EXCL,
                              old ? 0600 : mode_of_draft(entry));
    Draft draft(directory, draft_name_);
    std::uint64_t written = 0;
    Reader::Data data = reader_.read_data();
    for (; !data.bytes.empty(); data = reader_.read_data()) {
      write_at(file, data);
      written = data.offset + data.bytes.size();
      bytes_ += data.bytes.size();
      if (progress_) {
        progress_(bytes_);
      }
    }
    if (data.offset != written) {
      check(::ftruncate(file.get(), static_cast<off_t>(data.offset)), "set its size");
    }
    Attributes attributes = entry.attributes;
    const bool keeps_set_id =
        (attributes.permissions & set_id_bits) != 0 && side_.allows_set_id(directory);
    if (old) {
      const struct stat status = status_of(old);
      check(::fchown(file.get(), status.st_uid, status.st_gid), "keep its owner");
      if (destination_.keeps_mode) {
        attributes.permissions = status.st_mode & ALLPERMS;
      }
      set_mode_and_time(file, attributes, keeps_set_id);
      // Otherwise a power cut could take the old content and the new.
      check(::fsync(file.get()), "sync it");
    } else {
      set_attributes(file, attributes, keeps_set_id);
    }
    if (attributes.linked != 0) {
      linkable_.insert(status_of(file).st_ino);
    }
    const bool replaces = !old || !is_irreplaceable(old);
    if (replaces && draft.try_rename(entry.name)) {
      return;
    }
    if (replaces && errno != EBUSY) {
      fail_errno("put it in place");
    }
    const Fd rewritten = rewrite(directory, entry.name, file);
    if (old) {
      set_mode_and_time(rewritten, attributes, keeps_set_id && side_.allows_set_id(rewritten));
    }
  }

  void receive_hard_link(BorrowedFd directory, const Entry& entry) {
    const PathParts target = split_path(entry.target);
    const Fd parent = open_resolving(top_, target.parent, O_PATH | O_DIRECTORY, 0,
                                     RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    const auto status = parent ? try_status_of(parent, target.name) : std::nullopt;
    // Nothing that was on the host before may get a name that the sandbox chose.
    if (!status || (side_.is_host() && !linkable_.contains(status->st_ino))) {
      fail(ErrorCode::invalid_argument, "it is a hard link to {}, which is not part of the copy",
           quote(entry.target));
    }
    check(::linkat(parent.get(), target.name.c_str(), directory.get(), draft_name_.c_str(), 0),
          "link it");
    Draft draft(directory, draft_name_);
    put_in_place(draft, entry);
    // Renaming one name of a file to another leaves both.
    remove_file(directory, draft_name_);
  }

  void receive_special(BorrowedFd directory, const Entry& entry) {
    const char* name = draft_name_.c_str();
    check(entry.kind == Kind::symlink
              ? ::symlinkat(entry.target.c_str(), directory.get(), name)
              : ::mkfifoat(directory.get(), name, entry.attributes.permissions & ACCESSPERMS),
          "create it");
    Draft draft(directory, draft_name_);
    side_.adopt(directory, draft_name_);
    check(
        ::utimensat(directory.get(), name, times_of(entry.attributes).data(), AT_SYMLINK_NOFOLLOW),
        "set its time");
    put_in_place(draft, entry);
  }

  static void put_in_place(Draft& draft, const Entry& entry) {
    if (!draft.try_rename(entry.name)) {
      fail_errno("put it in place");
    }
  }

  void set_attributes(BorrowedFd file, const Attributes& attributes, bool keeps_set_id) const {
    if (!side_.is_host() && !side_.has_adopted(status_of(file))) {
      side_.adopt(file);
    }
    set_mode_and_time(file, attributes, keeps_set_id);
  }

  static void set_mode_and_time(BorrowedFd file, const Attributes& attributes, bool keeps_set_id) {
    const mode_t mode = attributes.permissions & ALLPERMS & (keeps_set_id ? ~0U : ~set_id_bits);
    // On overlayfs, a look costs far less than a change that is none.
    if ((status_of(file).st_mode & ALLPERMS) != mode) {
      check(::fchmod(file.get(), mode), "set its mode");
    }
    check(::futimens(file.get(), times_of(attributes).data()), "set its time");
  }

  const Side& side_;
  const Destination& destination_;
  Reader& reader_;
  const Progress& progress_;
  const std::string draft_name_ = ".hutch-" + random_hex(16);
  BorrowedFd top_;
  std::vector<std::string> path_;
  std::set<ino_t> linkable_;
  /// The directories that we made, and whose own entry has yet to come.
  std::set<ino_t> implied_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

void receive_tree(const Side& side, const Destination& destination, Reader& reader,
                  const Progress& progress) {
  Entry top = reader.read();
  const Place place = find_place(side, destination, top.kind == Kind::directory);
  top.name = place.name;
  Receiver receiver(side, destination, reader, progress);
  try {
    receiver.receive(place.directory, top);
  } catch (const Error& error) {
    throw with_context(fmt::format("copying {}", quote(receiver.path())), error);
  }
  reader.read();
}

}  // namespace hutch::copy
