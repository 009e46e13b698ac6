#include "runtime/workspace/workspace_files.hpp"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/layers.hpp"

namespace hutch::workspace {
namespace {

/// The mount is in no namespace, and goes with its descriptor.
Fd mount_for_reading(const std::vector<std::string>& lowest_first) {
  // Names by descriptor fit the 256 bytes that a value may have, and need no escaping.
  std::vector<Fd> directories;
  std::vector<std::string> names;
  for (const std::string& path : lowest_first) {
    names.insert(names.begin(),
                 proc_path(directories.emplace_back(open_directory(current_directory, path))));
  }
  constexpr const char* action = "mount the workspace's layers";
  const Fd context(check(::fsopen("overlay", FSOPEN_CLOEXEC), action));
  const auto set = [&](const char* key, const std::string& value) {
    check(::fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0), action);
  };
  set("lowerdir", join(names, ":"));
  set("redirect_dir", "follow");
  set("metacopy", "off");
  check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), action);
  return Fd(check(::fsmount(context.get(), FSMOUNT_CLOEXEC,
                            MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID),
                  action));
}

/// Returns an empty `Fd` if the sandbox has stopped since.
Fd try_open_overlay(const std::string& mounted) {
  Fd root(::open(mounted.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct statfs filesystem {};
  const bool is_overlay =
      root && ::fstatfs(root.get(), &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
  return is_overlay ? std::move(root) : Fd();
}

}  // namespace

bool WorkspaceFiles::is_layered() const {
  return lies_on_layers(upper()) && !try_status_of(current_directory, plain());
}

std::vector<std::string> WorkspaceFiles::layers() const {
  return is_layered() ? layers_below(store_, upper()) : std::vector<std::string>();
}

void WorkspaceFiles::share_layers_of(const std::string& model) const {
  if (!lies_on_layers(model)) {
    return;
  }
  share_layers(model, upper());
  ensure_directory(current_directory, work(), 0700);
  check(::rename(plain().c_str(), upper().c_str()), "move {}", quote(plain()));
  // Without its references, what the sandbox goes on to sync would be of no use.
  check(::fsync(open_directory(current_directory, directory_).get()), "sync the store");
}

void WorkspaceFiles::make_plain() const {
  if (is_layered()) {
    const Draft draft(store_);
    perform_as_root(Clone{{{.from = upper(), .to = draft.path(), .layers = layers()}}});
    draft.sync();
    (void)draft.try_publish(open_directory(current_directory, directory_), "files");
    HUTCH_DEBUG("gave {} its own files", quote(directory_));
  }
  delete_remains();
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
  remove_tree(current_directory, work());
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
  Fd root = try_open_overlay(mounted);
  if (!root) {
    std::vector<std::string> all = layers_below(store_, upper());
    all.push_back(upper());
    root = mount_for_reading(all);
  }
  return {std::move(root), std::move(lock)};
}

}  // namespace hutch::workspace
