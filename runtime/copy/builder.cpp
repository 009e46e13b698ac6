#include "runtime/copy/builder.hpp"

#include <linux/openat2.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/root.hpp"
#include "base/text.hpp"

namespace hutch::copy {
namespace {

constexpr std::string_view temporary_prefix = ".hutch-";
constexpr std::size_t temporary_digits = 16;

/// The name under which an entry is created. A temporary name is deleted with this object.
class PendingName {
 public:
  /// If `temporary` is empty, the entry has its `final_name` from the start.
  PendingName(BorrowedFd directory, const std::string& temporary, const std::string& final_name)
      : directory_(directory.get()),
        final_name_(final_name.c_str()),
        name_(temporary.empty() ? final_name_ : temporary.c_str()) {}
  PendingName(const PendingName&) = delete;
  PendingName& operator=(const PendingName&) = delete;
  ~PendingName() {
    if (name_ != final_name_) {
      ::unlinkat(directory_, name_, 0);
    }
  }

  [[nodiscard]] const char* get() const { return name_; }

  /// Gives the entry its final name. Returns 0, or -1 with errno set.
  int commit() {
    if (name_ != final_name_ && ::renameat(directory_, name_, directory_, final_name_) < 0) {
      return -1;
    }
    name_ = final_name_;
    return 0;
  }

 private:
  int directory_;
  const char* final_name_;
  const char* name_;
};

/// Returns the names, each ended by a NUL, or `std::nullopt` with errno set.
std::optional<std::string> try_list_xattrs(BorrowedFd file) {
  // Most files have none, and need no buffer.
  ssize_t size = ::flistxattr(file.get(), nullptr, 0);
  std::string names(size > 0 ? XATTR_LIST_MAX : 0, '\0');
  if (size > 0) {
    size = ::flistxattr(file.get(), names.data(), names.size());
  }
  return size < 0 ? std::nullopt : std::optional(names.substr(0, size));
}

std::optional<Owner> owner_for(const Entry& entry, const Options& options) {
  const Owner source{entry.attributes.uid, entry.attributes.gid};
  return options.owners == Options::Owners::none ? options.owner : source;
}

/// `place` is the copy, or the directory that it is in.
mode_t mode_for(const Entry& entry, const Options& options, BorrowedFd place) {
  const mode_t mode = entry.attributes.permissions & ALLPERMS;
  const bool is_directory = entry.kind == Kind::directory;
  if (options.modes != Options::Modes::keep) {
    const mode_t execute = is_directory || (mode & 0111) != 0 ? 0111 : 0;
    return execute | (options.modes == Options::Modes::writable ? 0666 : 0644);
  }
  const bool keeps_set_id = (mode & set_id_bits) != 0 && options.keeps_set_id &&
                            (is_directory || !options.set_id_mount ||
                             mount_id_of(place) == mount_id_of(options.set_id_mount));
  return keeps_set_id ? mode : mode & ~set_id_bits;
}

std::array<timespec, 2> times_for(const Entry& entry) {
  constexpr timespec unchanged{.tv_nsec = UTIME_OMIT};
  return {entry.original != nullptr ? entry.original->status.st_atim : unchanged,
          entry.attributes.modified};
}

/// An empty `name` means `directory` itself.
void set_owner(BorrowedFd directory, const char* name, Owner owner, const Options& options) {
  constexpr int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
  if (::fchownat(directory.get(), name, owner.uid, owner.gid, flags) < 0 &&
      (errno != EINVAL || options.owners != Options::Owners::mapped)) {
    fail_errno("give it to user {}", owner.uid);
  }
}

/// Whether a new file in its place would lose its hard links, its ACL or a user's xattrs.
bool is_irreplaceable(BorrowedFd file) {
  const std::string names = try_list_xattrs(file).value_or("");
  return status_of(file).st_nlink > 1 ||
         std::ranges::any_of(split(names, '\0'), [](std::string_view name) {
           return name.starts_with("user.") || name.starts_with("system.");
         });
}

/// Writes `content` into a file that cannot be replaced, such as /etc/hosts, which is a mount
/// point.
Fd overwrite(BorrowedFd directory, const std::string& name, BorrowedFd content) {
  Fd file = open_file(directory, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
  const struct stat status = status_of(file);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::invalid_argument, "it is a mount point, and not a regular file");
  }
  // New content does not inherit the privilege of the old.
  if ((status.st_mode & set_id_bits) != 0) {
    check(::fchmod(file.get(), status.st_mode & ALLPERMS & ~set_id_bits), "set its mode");
  }
  const off_t size = status_of(content).st_size;
  // This detects a full disk before the old content is touched.
  if (size > 0 && ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno == ENOSPC) {
    fail_errno("write it");
  }
  for (off_t position = 0;
       check(::sendfile(file.get(), content.get(), &position, chunk_size), "write it") > 0;) {
  }
  check(::ftruncate(file.get(), size), "set its size");
  return file;
}

/// Gives a new version of the file `old` that file's owner, and its mode if the options say so.
void set_metadata_of_saved(BorrowedFd file, Entry entry, Options options, const struct stat& old) {
  options.owners = Options::Owners::none;
  options.owner = {old.st_uid, old.st_gid};
  if (options.keeps_mode) {
    entry.attributes.permissions = old.st_mode & ALLPERMS & ~set_id_bits;
  }
  set_metadata(file, entry, options);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> read_xattrs(BorrowedFd file) {
  const auto names = try_list_xattrs(file);
  if (!names) {
    fail_errno("list its attributes");
  }
  std::vector<std::pair<std::string, std::string>> xattrs;
  for (const std::string_view name : split(*names, '\0')) {
    // Labels are for the host's security module to choose.
    if (name.empty() || (name.starts_with("security.") && name != "security.capability")) {
      continue;
    }
    std::string value(XATTR_SIZE_MAX, '\0');
    value.resize(check(::fgetxattr(file.get(), name.data(), value.data(), value.size()),
                       "read its attribute {}", quote(name)));
    xattrs.emplace_back(name, std::move(value));
  }
  return xattrs;
}

void write_xattr(BorrowedFd file, const std::string& name, std::string_view value) {
  check(::fsetxattr(file.get(), name.c_str(), value.data(), value.size(), 0),
        "set its attribute {}", quote(name));
}

void set_metadata(BorrowedFd file, const Entry& entry, const Options& options) {
  // On overlayfs, this check costs far less than a call that changes nothing.
  const struct stat status = status_of(file);
  // A change of owner clears setuid bits and capabilities, so it comes first.
  if (const auto owner = owner_for(entry, options);
      owner && (owner->uid != status.st_uid || owner->gid != status.st_gid)) {
    set_owner(file, "", *owner, options);
  }
  if (options.keeps_xattrs) {
    for (const auto& [name, value] : read_xattrs(entry.original->file)) {
      if (std::ranges::count(options.dropped_xattrs, name) == 0) {
        write_xattr(file, name, value);
      }
    }
  }
  if (const mode_t mode = mode_for(entry, options, file); mode != (status.st_mode & ALLPERMS)) {
    check(::fchmod(file.get(), mode), "set its mode");
  }
  check(::futimens(file.get(), times_for(entry).data()), "set its time");
}

std::string make_temporary_name() {
  return std::string(temporary_prefix) + random_hex(temporary_digits);
}

bool is_temporary_name(std::string_view name) {
  return name.size() == temporary_prefix.size() + temporary_digits &&
         name.starts_with(temporary_prefix) && is_lower_hex(name.substr(temporary_prefix.size()));
}

Builder::Builder(BorrowedFd directory, const Options& options, Fill fill)
    : directory_(directory),
      options_(options),
      fill_(std::move(fill)),
      temporary_name_(options.merges ? make_temporary_name() : "") {}

void Builder::add(const Entry& entry) {
  if (entry.kind == Kind::leave) {
    return leave_directory();
  }
  const BorrowedFd directory = open_.empty() ? directory_ : BorrowedFd(open_.back().fd);
  path_.push_back(entry.name);
  if (entry.kind == Kind::directory) {
    return enter_directory(directory, entry);
  }
  if (entry.kind == Kind::hard_link) {
    add_hard_link(directory, entry);
  } else if (options_.content == Options::Content::link) {
    add_link_to(entry.original->directory, entry.name, directory, entry);
  } else if (entry.kind == Kind::file) {
    add_file(directory, entry);
  } else {
    add_special(directory, entry);
  }
  path_.pop_back();
}

std::string Builder::path() const {
  return join(path_, "/");
}

void Builder::enter_directory(BorrowedFd parent, const Entry& entry) {
  const bool is_new = ::mkdirat(parent.get(), entry.name.c_str(), 0700) == 0;
  if (!is_new && errno != EEXIST) {
    fail_errno("create it");
  }
  const auto old = open_link_ && !is_new ? try_status_of(parent, entry.name) : std::nullopt;
  open_.push_back({old && S_ISLNK(old->st_mode)
                       ? open_link_(path())
                       : open_file(parent, entry.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW),
                   entry, is_new});
}

// A directory gets its metadata last: its mode may forbid writing, and each entry changes its time.
void Builder::leave_directory() {
  const auto& [directory, entry, is_new] = open_.back();
  // A tar may name a directory only after its content.
  const bool is_implied = entry.attributes.modified.tv_nsec == UTIME_NOW;
  if (is_new && is_implied) {
    implied_.insert(status_of(directory).st_ino);
  }
  if (is_new || (!is_implied && implied_.erase(status_of(directory).st_ino) > 0)) {
    set_metadata(directory, entry, options_);
  }
  open_.pop_back();
  path_.pop_back();
}

void Builder::add_file(BorrowedFd directory, const Entry& entry) {
  const Fd old = options_.saves
                     ? try_open_file(directory, entry.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
                     : Fd();
  // The usual modes are safe from the start. Others wait until the file has its owner and group.
  const mode_t mode = entry.attributes.permissions;
  const bool is_usual = !old && (mode == 0644 || mode == 0755);
  PendingName name(directory, temporary_name_, entry.name);
  const Fd file =
      open_file(directory, name.get(), O_RDWR | O_CREAT | O_EXCL, is_usual ? mode : 0600);
  fill_(entry, file);
  if (old) {
    set_metadata_of_saved(file, entry, options_, status_of(old));
    // Otherwise a power cut could take both the old content and the new.
    check(::fsync(file.get()), "sync it");
  } else {
    set_metadata(file, entry, options_);
  }
  if (options_.links_only_to_new_files && entry.attributes.linked != 0) {
    linkable_.insert(status_of(file).st_ino);
  }
  const bool replaces = !old || !is_irreplaceable(old);
  if (replaces && name.commit() == 0) {
    return;
  }
  if (replaces && errno != EBUSY) {
    fail_errno("put it in place");
  }
  const Fd overwritten = overwrite(directory, entry.name, file);
  if (old) {
    set_metadata_of_saved(overwritten, entry, options_, status_of(overwritten));
  }
}

void Builder::add_hard_link(BorrowedFd directory, const Entry& entry) const {
  const PathParts target = split_path(entry.target);
  const BorrowedFd top = open_.empty() ? BorrowedFd() : BorrowedFd(open_.front().fd);
  const Fd parent = open_resolving(top, target.parent, O_PATH | O_DIRECTORY, 0,
                                   RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
  if (!parent && errno == ENAMETOOLONG) {
    fail_errno("link it");
  }
  const auto status = parent ? try_status_of(parent, target.name) : std::nullopt;
  if (!status || (options_.links_only_to_new_files && !linkable_.contains(status->st_ino))) {
    fail(ErrorCode::invalid_argument, "it is a hard link to {}, which is not part of the copy",
         quote(entry.target));
  }
  add_link_to(parent, target.name, directory, entry);
}

void Builder::add_link_to(BorrowedFd old_directory, const std::string& old_name,
                          BorrowedFd directory, const Entry& entry) const {
  PendingName name(directory, temporary_name_, entry.name);
  check(::linkat(old_directory.get(), old_name.c_str(), directory.get(), name.get(), 0), "link it");
  check(name.commit(), "put it in place");
  if (options_.merges) {
    // If both names belonged to the same file already, the rename has left both.
    remove_file(directory, temporary_name_);
  }
}

// A symlink, FIFO, socket or device cannot be opened safely, so its metadata is set by name.
void Builder::add_special(BorrowedFd directory, const Entry& entry) const {
  PendingName name(directory, temporary_name_, entry.name);
  const mode_t mode = mode_for(entry, options_, directory);
  if (entry.kind == Kind::symlink) {
    check(::symlinkat(entry.target.c_str(), directory.get(), name.get()), "create it");
  } else if (entry.kind == Kind::fifo) {
    check(::mkfifoat(directory.get(), name.get(), mode & ACCESSPERMS), "create it");
  } else {
    const struct stat& status = entry.original->status;
    check(::mknodat(directory.get(), name.get(), status.st_mode & (S_IFMT | ACCESSPERMS),
                    status.st_rdev),
          "create it");
  }
  if (const auto owner = owner_for(entry, options_)) {
    set_owner(directory, name.get(), *owner, options_);
  }
  // This call follows a symlink, so it is safe only where nobody else can put one.
  if (entry.kind != Kind::symlink && !options_.merges) {
    check(::fchmodat(directory.get(), name.get(), mode, 0), "set its mode");
  }
  check(::utimensat(directory.get(), name.get(), times_for(entry).data(), AT_SYMLINK_NOFOLLOW),
        "set its time");
  check(name.commit(), "put it in place");
}

}  // namespace hutch::copy
