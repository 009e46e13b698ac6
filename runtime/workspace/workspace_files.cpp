#include "runtime/workspace/workspace_files.hpp"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <utility>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/interruptible_lock.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "runtime/copy/file_data.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/layers.hpp"

namespace hutch::workspace {
namespace {

/// The mount is in no namespace, and goes with its descriptor. `writable` maps "upperdir" and
/// "workdir" to their paths, or is empty.
Fd mount_layers(const std::vector<std::string>& lowest_first,
                const std::map<std::string, std::string>& writable = {}) {
  // Names by descriptor fit the 256 bytes that a value may have, and need no escaping.
  std::vector<Fd> directories;
  const auto name_of = [&](const std::string& path) {
    return proc_path(directories.emplace_back(open_directory(current_directory, path)));
  };
  std::vector<std::string> lower;
  std::transform(lowest_first.rbegin(), lowest_first.rend(), std::back_inserter(lower), name_of);
  std::map<std::string, std::string> options = {
      {"source", "overlay"},
      {"lowerdir", join(lower, ":")},
      {"redirect_dir", writable.empty() ? "follow" : "on"},
      {"index", "off"},
      {"metacopy", "off"}};
  for (const auto& [key, path] : writable) {
    options[key] = name_of(path);
  }
  constexpr const char* action = "mount the workspace's layers";
  const Fd context(check(::fsopen("overlay", FSOPEN_CLOEXEC), action));
  for (const auto& [key, value] : options) {
    check(::fsconfig(context.get(), FSCONFIG_SET_STRING, key.c_str(), value.c_str(), 0), action);
  }
  check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), action);
  return Fd(check(::fsmount(context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID),
                  action));
}

/// Returns an empty `Fd` if no overlay is there, as when the sandbox has stopped since.
Fd try_open_overlay(const std::string& mounted) {
  Fd root(::open(mounted.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct statfs filesystem {};
  const bool is_overlay =
      root && ::fstatfs(root.get(), &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
  return is_overlay ? std::move(root) : Fd();
}

/// An entry of a directory.
struct Entry {
  BorrowedFd parent;
  std::string name;
};

bool try_move(const Entry& from, const Entry& to) {
  if (::renameat2(from.parent.get(), from.name.c_str(), to.parent.get(), to.name.c_str(),
                  RENAME_NOREPLACE) == 0) {
    return true;
  }
  if (errno != EEXIST) {
    fail_errno("put the workspace's files in place");
  }
  return false;
}

/// Whether both are directories, or they have the same mode, owner and content.
bool are_alike(const Entry& one, const struct stat& first, const Entry& other,
               const struct stat& second) {
  if (S_ISDIR(first.st_mode) && S_ISDIR(second.st_mode)) {
    return true;
  }
  if (first.st_mode != second.st_mode || first.st_uid != second.st_uid ||
      first.st_gid != second.st_gid) {
    return false;
  }
  if (S_ISLNK(first.st_mode)) {
    return read_link(one.parent, one.name) == read_link(other.parent, other.name);
  }
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  return !S_ISREG(first.st_mode) || copy::same_inode(first, second) ||
         (first.st_size == second.st_size &&
          copy::same_content(open_file(one.parent, one.name, flags),
                             open_file(other.parent, other.name, flags)));
}

/// Moves `from` to `to`. Directories are merged, and get the owner and mode of `from`. Of two other
/// entries that differ, a directory or else the newer gets the name. The other is kept beside it.
void merge_into(const Entry& from, const Entry& to) {
  if (try_move(from, to)) {
    return;
  }
  const struct stat ours = try_status_of(from.parent, from.name).value();
  const auto theirs = try_status_of(to.parent, to.name);
  if (!theirs) {
    return merge_into(from, to);
  }
  if (!are_alike(from, ours, to, *theirs)) {
    constexpr std::size_t longest_stem = 200;
    const Entry aside{
        to.parent, fmt::format("{}.conflict-{}", to.name.substr(0, longest_stem), random_hex(8))};
    const auto rank = [](const struct stat& status) {
      return std::pair(S_ISDIR(status.st_mode), to_duration(status.st_mtim));
    };
    if (rank(ours) <= rank(*theirs)) {
      return merge_into(from, aside);
    }
    try_move(to, aside);
    return merge_into(from, to);
  }
  if (!S_ISDIR(ours.st_mode)) {
    return;
  }
  constexpr const char* action = "put the workspace's files in place";
  constexpr int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;
  const Fd source = open_file(from.parent, from.name, flags);
  const Fd target = open_file(to.parent, to.name, flags);
  for (const std::string& name : list_directory(source)) {
    merge_into({source, name}, {target, name});
  }
  check(::fchown(target.get(), ours.st_uid, ours.st_gid), action);
  check(::fchmod(target.get(), ours.st_mode & ALLPERMS), action);
  check(::fsync(target.get()), "sync the store");
}

}  // namespace

bool WorkspaceFiles::is_layered() const {
  return try_status_of(current_directory, work()).has_value();
}

bool WorkspaceFiles::is_exposed() const {
  return is_layered() && (try_status_of(current_directory, plain()) ||
                          try_status_of(current_directory, exposure_mark()));
}

bool WorkspaceFiles::has_path() const {
  return !is_layered() || try_open_overlay(plain());
}

void WorkspaceFiles::share_layers_of(const std::string& model) const {
  if (!lies_on_layers(model)) {
    return;
  }
  ensure_directory(current_directory, work(), 0700);
  share_layers(model, upper());
  check(::rename(plain().c_str(), upper().c_str()), "move {}", quote(plain()));
  // Without its references, what the sandbox goes on to sync would be of no use.
  check(::fsync(open_directory(current_directory, directory_).get()), "sync the store");
}

Fd WorkspaceFiles::mount() const {
  // Two overlays must not write to one directory.
  withdraw();
  Fd root =
      mount_layers(layers_below(store_, upper()), {{"upperdir", upper()}, {"workdir", work()}});
  struct statvfs status {};
  check(::fstatvfs(root.get(), &status), "examine the workspace");
  if ((status.f_flag & ST_RDONLY) != 0) {
    fail(ErrorCode::failed, "overlayfs cannot write to {}; free some space there",
         quote(directory_));
  }
  return root;
}

void WorkspaceFiles::expose(const std::string& mounted) const {
  const Fd overlay = has_path() ? Fd() : try_open_overlay(mounted);
  if (!overlay) {
    return;
  }
  constexpr const char* action = "mount the workspace at its path";
  const Fd copy(check(
      ::open_tree(overlay.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH), action));
  const Fd marks = open_directory(current_directory, work());
  if (::mkdir(exposure_mark().c_str(), 0700) < 0 && errno != EEXIST) {
    fail_errno(action);
  }
  check(::fsync(marks.get()), "sync the store");
  check(::move_mount(copy.get(), "", ensure_directory(current_directory, plain(), 0777).get(), "",
                     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
        action);
  HUTCH_DEBUG("mounted the overlay on {}", quote(plain()));
}

void WorkspaceFiles::withdraw() const {
  if (is_exposed()) {
    unmount();
    ::rmdir(exposure_mark().c_str());
  }
}

void WorkspaceFiles::unmount() const {
  while (::umount2(plain().c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0) {
  }
  // This detaches the mounts of other namespaces.
  if (::rmdir(plain().c_str()) < 0 && errno != ENOTEMPTY && errno != ENOENT) {
    fail_errno("unmount {}", quote(plain()));
  }
}

void WorkspaceFiles::make_plain() const {
  if (!is_layered()) {
    return;
  }
  try {
    copy_to_path();
  } catch (const Error&) {
    throw_if_interrupted();
    // A copy that cannot be made, as on a full disk, must not keep the sandbox from starting.
    ::rmdir(exposure_mark().c_str());
    throw;
  }
  mark_as_plain();
  HUTCH_DEBUG("gave {} its own files", quote(directory_));
}

void WorkspaceFiles::copy_to_path() const {
  unmount();
  if (const Fd left = try_open_file(current_directory, plain(), O_RDONLY | O_DIRECTORY)) {
    // Only its deletion detaches the mounts that other namespaces have on it.
    const Draft twin(store_);
    clone_tree(left, twin.fd(), CloneMode::linked);
    twin.sync();
    check(::renameat2(AT_FDCWD, twin.path().c_str(), AT_FDCWD, plain().c_str(), RENAME_EXCHANGE),
          "replace {}", quote(plain()));
  }
  const Draft draft(store_);
  // Through links, a program of the host goes on writing to the files that it has open.
  perform(Clone{{{upper(), draft.path(), CloneMode::linked, layers_below(store_, upper())}}});
  draft.sync();
  // The path may have been written to with nothing mounted there: after a reboot, from another
  // mount namespace, or just now.
  merge_into({current_directory, draft.path()}, {current_directory, plain()});
}

void WorkspaceFiles::replace_with(const std::string& staged) const {
  if (try_status_of(current_directory, staged)) {
    withdraw();
    perform_as_root(Replace{staged, plain()});
  }
  if (is_layered()) {
    mark_as_plain();
  }
  delete_remains();
}

// A power cut must neither take `files` from a plain workspace, nor bring back `work`.
void WorkspaceFiles::mark_as_plain() const {
  const Fd directory = open_directory(current_directory, directory_);
  check(::fsync(directory.get()), "sync the store");
  remove_tree(current_directory, work());
  check(::fsync(directory.get()), "sync the store");
}

void WorkspaceFiles::delete_remains() const {
  if (!lies_on_layers(upper()) || is_layered()) {
    return;
  }
  const Fd top = try_open_file(current_directory, upper(), O_RDONLY | O_DIRECTORY);
  const auto lock = top ? FileLock::try_acquire(top, FileLock::Mode::exclusive) : std::nullopt;
  if (top && !lock) {
    return;
  }
  remove_tree(current_directory, upper());
  release_layers(upper());
  delete_unused_layers(store_);
}

WorkspaceFiles::Opened WorkspaceFiles::open(const std::string& mounted) const {
  const Fd top = try_open_file(current_directory, upper(), O_RDONLY | O_DIRECTORY);
  auto lock =
      top ? try_acquire_within(top, FileLock::Mode::shared, {}, [this] { return is_layered(); })
          : std::nullopt;
  if (!is_layered()) {
    return {open_file(current_directory, plain(), O_PATH | O_DIRECTORY), std::nullopt};
  }
  // overlayfs does not allow for a layer that another mount is writing to.
  Fd root = try_open_overlay(has_path() ? plain() : mounted);
  if (!root) {
    std::vector<std::string> all = layers_below(store_, upper());
    all.push_back(upper());
    root = mount_layers(all);
  }
  return {std::move(root), std::move(lock)};
}

}  // namespace hutch::workspace
