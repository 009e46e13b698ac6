#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "base/result.hpp"
#include "base/store_disk.hpp"
#include "base/text.hpp"
#include "images/catalog.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/host/host.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/workspace/volume.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::host {
namespace {

/// No mount of ours then stands in the way, and no supervisor copies files that are about to go.
void unmount_workspaces(const StoreDirectory& store) {
  // A store that is too damaged to be listed must still be reset.
  (void)guarded([&] {
    for (const workspace::Workspace& one : workspace::Workspace::list(store)) {
      one.files().withdraw();
    }
  });
}

void remove_sandboxes(const sandbox::Store& store) {
  for (const sandbox::Handle& sandbox : sandbox::Handle::list(store)) {
    try {
      sandbox.remove(true);
    } catch (const Error&) {
      // It may have removed itself meanwhile.
      if (store.try_open(sandbox.record().id)) {
        throw;
      }
    }
  }
}

void remove_entries(BorrowedFd top) {
  // The images are renamed first, so that a half-deleted one is never found.
  check(::renameat(top.get(), "images", top.get(), ("deleted-" + random_hex(16)).c_str()),
        "move the images aside");
  if (try_status_of(top, workspace::Volume::area)) {
    check(::renameat(top.get(), workspace::Volume::area, top.get(),
                     ("deleted-" + random_hex(16)).c_str()),
          "move the volumes aside");
  }
  for (const std::string& name : list_directory(top)) {
    if (name != StoreDirectory::format_file && name != StoreDirectory::lost_and_found) {
      remove_tree(top, name);
    }
  }
  remove_file(top, StoreDirectory::format_file);
}

}  // namespace

void empty_store(const StoreDirectory& store) {
  const sandbox::Store sandboxes(store.path());
  if (store_disk::has_failed(store.path())) {
    for (const sandbox::Record& record : sandboxes.read_records()) {
      cgroup::destroy(record.cgroups);
    }
    return;
  }
  const images::Catalog images = images::Catalog::open(store);
  while (true) {
    unmount_workspaces(store);
    remove_sandboxes(sandboxes);
    // A new sandbox pins its image until it has a directory, so none can appear under this lock.
    const FileLock lock = images.lock(FileLock::Mode::exclusive);
    if (sandboxes.ids().empty()) {
      try {
        return remove_entries(store.fd());
      } catch (const Error& error) {
        throw error.error_number() == EBUSY
            ? with_advice(error, "something is mounted in the store: unmount it, and reset again")
            : error;
      }
    }
  }
}

}  // namespace hutch::host
