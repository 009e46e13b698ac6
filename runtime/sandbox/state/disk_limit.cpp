#include "runtime/sandbox/state/disk_limit.hpp"

#include <cstdio>

#include "base/files.hpp"
#include "base/privilege.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/quota.hpp"
#include "runtime/workspace/workspace.hpp"

namespace hutch::sandbox {

namespace quota = workspace::quota;

std::uint32_t choose_disk_project(const Store& store, const std::string& name,
                                  const Settings& settings) {
  if (!settings.session.disk_limit) {
    return 0;
  }
  if (!is_host_root()) {
    fail(ErrorCode::unsupported,
         "only the host's root can set a disk limit; run Hutch as root, or put the store on a "
         "filesystem of the size that you allow");
  }
  if (const std::string& reason = settings.isolation.why_no_user_namespace; !reason.empty()) {
    fail(ErrorCode::unsupported,
         "a disk limit needs a user namespace, since the host's root can remove it, and this "
         "sandbox has none: {}",
         reason);
  }
  const BorrowedFd top = store.directory().fd();
  quota::require_support(top);
  // A workspace that had a limit before is in a project already, and so need not be copied.
  const Fd files =
      try_open_file(current_directory,
                    workspace::Workspace::files_path(store.directory().path(), name), O_RDONLY);
  const bool has_own = files && quota::project_of(files) != quota::project_of(top);
  return has_own ? quota::project_of(files) : quota::unused_project(top);
}

void join_disk_limit(const Record& record, BorrowedFd file) {
  if (record.disk_project != 0) {
    quota::join(file, record.disk_project);
  }
}

void move_under_disk_limit(const Store& store, const Record& record, const std::string& path) {
  if (record.disk_project == 0) {
    return;
  }
  const Fd directory = open_directory(current_directory, path);
  if (quota::project_of(directory) == record.disk_project) {
    return;
  }
  // Links and special files cannot change their project, and could not be renamed in another.
  const workspace::Draft draft(store.directory());
  const Fd copy = ensure_directory(draft.fd(), "copy", 0700);
  quota::join(copy, record.disk_project);
  workspace::clone_tree(directory, copy, workspace::CloneMode::exact);
  draft.sync();
  check(::renameat2(draft.fd().get(), "copy", AT_FDCWD, path.c_str(), RENAME_EXCHANGE),
        "put the workspace under the disk limit");
}

void disable_disk_limit(const Directory& directory, const Record& record) {
  try {
    if (record.disk_project != 0) {
      quota::set_limit(directory.fd(), record.disk_project, 0);
    }
  } catch (const Error&) {
    // Quotas have been turned off since. Copying out and removal must still work.
  }
}

void enable_disk_limit(const Directory& directory, const Record& record) {
  if (const auto limit = record.settings.session.disk_limit) {
    quota::require_support(directory.fd());
    quota::set_limit(directory.fd(), record.disk_project, *limit);
  }
}

}  // namespace hutch::sandbox
