#include "runtime/workspace/quota.hpp"

#include <linux/dqblk_xfs.h>
#include <linux/fs.h>
#include <linux/quota.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::workspace::quota {
namespace {

long control(BorrowedFd directory, unsigned command, Project project, void* data) {
  return ::syscall(SYS_quotactl_fd, directory.get(), QCMD(command, PRJQUOTA), project, data);
}

fsxattr attributes_of(BorrowedFd file) {
  fsxattr attributes{};
  check(::ioctl(file.get(), FS_IOC_FSGETXATTR, &attributes), "read a file's quota project");
  return attributes;
}

}  // namespace

void require_support(BorrowedFd directory) {
  fs_quota_statv state{.qs_version = FS_QSTATV_VERSION1};
  if (control(directory, Q_XGETQSTATV, 0, &state) < 0 ||
      (state.qs_flags & FS_QUOTA_PDQ_ENFD) == 0) {
    fail(ErrorCode::unsupported,
         "a disk limit needs project quotas, and the store's filesystem enforces none; choose a "
         "--root on XFS, or on ext4 made with -O quota,project, that is mounted with -o prjquota");
  }
}

Project unused_project(BorrowedFd directory) {
  // This is far above the small numbers that administrators and other runtimes count up from.
  constexpr Project first = 1U << 30;
  while (true) {
    const Project project = first + parse_integer<Project>(random_hex(8), 16).value() % first;
    if_dqblk usage{};
    if (control(directory, Q_GETQUOTA, project, &usage) < 0 && errno != ENOENT && errno != ESRCH) {
      fail_errno("read a project's quota");
    }
    if (usage.dqb_curinodes == 0 && usage.dqb_bhardlimit == 0) {
      return project;
    }
  }
}

Project project_of(BorrowedFd file) {
  return attributes_of(file).fsx_projid;
}

void join(BorrowedFd file, Project project) {
  fsxattr attributes = attributes_of(file);
  attributes.fsx_projid = project;
  if (S_ISDIR(status_of(file).st_mode)) {
    attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
  }
  check(::ioctl(file.get(), FS_IOC_FSSETXATTR, &attributes), "put a file under the disk limit");
}

void set_limit(BorrowedFd directory, Project project, std::uint64_t bytes) {
  // Empty files take no blocks, and would otherwise use up the filesystem's inodes.
  constexpr std::uint64_t bytes_per_inode = 4096;
  if_dqblk limits{.dqb_bhardlimit = bytes / QIF_DQBLKSIZE,
                  .dqb_ihardlimit = bytes / bytes_per_inode,
                  .dqb_valid = QIF_LIMITS};
  check(control(directory, Q_SETQUOTA, project, &limits), "set the disk limit");
}

}  // namespace hutch::workspace::quota
