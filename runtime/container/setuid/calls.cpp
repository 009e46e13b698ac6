#include "runtime/container/setuid/calls.hpp"

#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/container/mount_tree.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/container/proc_files.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::container {
namespace {

/// A thread in a container that waits for us to make a system call in its place. Each failure
/// throws with the errno that the call should get.
class Caller {
 public:
  /// A path, and the directory that it starts from. An empty path means `start` itself.
  struct Place {
    Fd start;
    std::string path;
  };

  explicit Caller(pid_t thread);

  [[nodiscard]] std::string read_bytes(std::uint64_t address, std::size_t size) const;
  [[nodiscard]] std::string read_string(std::uint64_t address) const;
  /// `directory` is one of its descriptors, or AT_FDCWD.
  [[nodiscard]] Place locate(int directory, std::string path) const;

  /// Permanently switches to its root directory, umask, ids, user namespace and capabilities. We
  /// stay outside its pid namespace, so the container cannot see or signal us.
  void impersonate() const;

 private:
  [[nodiscard]] Fd open_descriptor(int number) const;

  /// Its directory in /proc.
  Fd thread_;
  Fd memory_;
};

/// Returns the filesystem id, which is the last of the four in a Uid or Gid line.
unsigned file_id(std::string_view ids) {
  return parse_integer<unsigned>(split(ids, '\t').back()).value();
}

std::vector<gid_t> parse_groups(std::string_view list) {
  std::vector<gid_t> groups;
  for (const std::string_view word : split(list, ' ')) {
    if (const auto group = parse_integer<gid_t>(word)) {
      groups.push_back(*group);
    }
  }
  return groups;
}

Caller::Caller(pid_t thread)
    : thread_(open_directory(current_directory, fmt::format("/proc/{}", thread))),
      memory_(open_file(thread_, "mem", O_RDONLY)) {}

std::string Caller::read_bytes(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  if (::pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address)) !=
      std::ssize(bytes)) {
    throw system_error(EFAULT, "read an argument");
  }
  return bytes;
}

std::string Caller::read_string(std::uint64_t address) const {
  std::string text(PATH_MAX, '\0');
  // The read is cut short where the caller's memory ends.
  const ssize_t size = ::pread(memory_.get(), text.data(), PATH_MAX, static_cast<off_t>(address));
  const std::size_t length = text.find('\0');
  if (length == std::string::npos || static_cast<ssize_t>(length) >= size) {
    throw system_error(size == PATH_MAX ? ENAMETOOLONG : EFAULT, "read an argument");
  }
  text.resize(length);
  return text;
}

Fd Caller::open_descriptor(int number) const {
  Fd file =
      try_open_file(thread_, number == AT_FDCWD ? "cwd" : fmt::format("fd/{}", number), O_PATH);
  if (!file) {
    throw system_error(EBADF, "use a descriptor");
  }
  return file;
}

Caller::Place Caller::locate(int directory, std::string path) const {
  // C libraries name a descriptor like this, and the container's /proc has no "self" for us.
  for (const std::string_view prefix : {"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"}) {
    const Cut rest =
        cut(path.starts_with(prefix) ? std::string_view(path).substr(prefix.size()) : "", '/');
    if (const auto number = parse_integer<int>(rest.before); number >= 0) {
      return {open_descriptor(*number), rest.after ? fmt::format("./{}", *rest.after) : ""};
    }
  }
  Fd start = open_descriptor(path.starts_with('/') ? AT_FDCWD : directory);
  return {std::move(start), std::move(path)};
}

void Caller::impersonate() const {
  const std::string status = read_file(thread_, "status");
  const Fd user_namespace = open_file(thread_, "ns/user", O_RDONLY);
  const bool shares_ours =
      status_of(user_namespace).st_ino ==
      status_of(open_file(current_directory, "/proc/self/ns/user", O_RDONLY)).st_ino;
  change_root(open_file(thread_, "root", O_PATH));
  ::umask(parse_integer<mode_t>(proc_field(status, "Umask"), 8).value());

  // The ids are the host's, so they are set before we leave its user namespace.
  keep_capabilities_across_id_changes();
  const std::vector<gid_t> groups = parse_groups(proc_field(status, "Groups"));
  const gid_t gid = file_id(proc_field(status, "Gid"));
  const uid_t uid = file_id(proc_field(status, "Uid"));
  check(::setgroups(groups.size(), groups.data()), "take the caller's groups");
  check(::setresgid(gid, gid, gid), "take the caller's group");
  check(::setresuid(uid, uid, uid), "become the caller's user");
  if (!shares_ours) {
    check(::setns(user_namespace.get(), CLONE_NEWUSER), "enter the caller's user namespace");
  }
  check(::prctl(PR_SET_DUMPABLE, 0), "stay non-dumpable");
  const auto held = parse_integer<spec::Capabilities>(proc_field(status, "CapEff"), 16).value();
  security::set_capabilities({held, held});
}

using security::SeccompFilter;

constexpr int unnamed_file = O_TMPFILE & ~O_DIRECTORY;
// These are newer than some hosts' headers, and the same on every architecture.
constexpr int sys_fchmodat2 = 452;
constexpr int sys_setxattrat = 463;

#if defined(__x86_64__)
constexpr std::uint32_t native_architecture = AUDIT_ARCH_X86_64;
#else
constexpr std::uint32_t native_architecture = AUDIT_ARCH_AARCH64;
#endif

enum class Operation { chmod, open, mknod, setxattr };

struct CallNumbers {
  int native = 0;
  /// For a 32-bit program on an x86-64 host. The arguments are the same.
  int x86 = 0;
};

/// Where a call has its arguments. -1 stands for one that it lacks.
struct Signature {
  CallNumbers numbers;
  Operation operation = Operation::chmod;
  int descriptor = -1;
  int path = -1;
  int mode = -1;
  int flags = -1;
  /// The flags of a call that has no such argument: O_ flags for `open`, and otherwise AT_ flags.
  int fixed_flags = 0;
};

constexpr auto signatures = std::to_array<Signature>({
#ifdef SYS_open
    {{SYS_open, 5}, Operation::open, -1, 0, 2, 1},
    {{SYS_creat, 8}, Operation::open, -1, 0, 1, -1, O_CREAT | O_WRONLY | O_TRUNC},
    {{SYS_chmod, 15}, Operation::chmod, -1, 0, 1},
    {{SYS_mknod, 14}, Operation::mknod, -1, 0, 1},
#endif
    {{SYS_openat, 295}, Operation::open, 0, 1, 3, 2},
    {{SYS_fchmod, 94}, Operation::chmod, 0, -1, 1},
    {{SYS_fchmodat, 306}, Operation::chmod, 0, 1, 2},
    {{sys_fchmodat2, sys_fchmodat2}, Operation::chmod, 0, 1, 2, 3},
    {{SYS_mknodat, 297}, Operation::mknod, 0, 1, 2},
    {{SYS_setxattr, 226}, Operation::setxattr, -1, 0},
    {{SYS_lsetxattr, 227}, Operation::setxattr, -1, 0, -1, -1, AT_SYMLINK_NOFOLLOW},
    {{SYS_fsetxattr, 228}, Operation::setxattr, 0},
});

/// The other arguments of all three forms of setxattr.
enum AttributeArgument { attribute_name = 1, attribute_value, attribute_size, attribute_flags };

/// Loads the lower 32 bits of an argument, which come first on these architectures.
sock_filter load_argument(int index) {
  const std::size_t offset = offsetof(seccomp_data, args) + index * sizeof(std::uint64_t);
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset));
}

constexpr sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
constexpr sock_filter notify = BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF);

constexpr sock_filter refuse(std::uint32_t error_number) {
  return BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | error_number);
}

SeccompFilter if_any_bit(int argument, std::uint32_t bits, const SeccompFilter& then) {
  SeccompFilter code = {load_argument(argument), BPF_JUMP(BPF_JMP | BPF_JSET, bits, 1, 0), allow};
  code.insert(code.end(), then.begin(), then.end());
  return code;
}

/// `then` must end by returning.
void append_if_equal(SeccompFilter& code, std::uint32_t value, const SeccompFilter& then) {
  code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, static_cast<std::uint8_t>(then.size())));
  code.insert(code.end(), then.begin(), then.end());
}

SeccompFilter compile_check(const Signature& call) {
  if (call.operation == Operation::setxattr) {
    // A filter cannot read the attribute's name, but file capabilities have only two possible
    // sizes.
    return {load_argument(attribute_size), BPF_JUMP(BPF_JMP | BPF_JEQ, XATTR_CAPS_SZ_2, 2, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ, XATTR_CAPS_SZ_3, 1, 0), allow, notify};
  }
  const SeccompFilter code = if_any_bit(
      call.mode, set_id_bits, {call.operation == Operation::mknod ? refuse(EPERM) : notify});
  // Unless it creates a file, the mode of `open` is whatever the register held.
  return call.operation == Operation::open && call.flags >= 0
             ? if_any_bit(call.flags, O_CREAT | unnamed_file, code)
             : code;
}

/// Returns the part of the filter for one architecture. `number` picks its numbers of the calls.
SeccompFilter compile_checks(int CallNumbers::*number) {
  constexpr std::uint32_t first_x32_call = 0x40000000;
  SeccompFilter code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                        BPF_JUMP(BPF_JMP | BPF_JGE, first_x32_call, 0, 1), refuse(ENOSYS)};
  for (const Signature& call : signatures) {
    append_if_equal(code, call.numbers.*number, compile_check(call));
  }
  // These keep their arguments in memory. Programs fall back, as on an older kernel. Such new calls
  // have one number everywhere.
  for (const int call : {SYS_openat2, SYS_io_uring_setup, sys_setxattrat}) {
    append_if_equal(code, call, {refuse(ENOSYS)});
  }
  // The listener of a later filter would be notified instead of ours. The kernel refuses a second
  // listener only while ours is open, and a container outlives its supervisor by a moment.
  constexpr CallNumbers seccomp{SYS_seccomp, 354};
  append_if_equal(code, seccomp.*number,
                  if_any_bit(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, {refuse(EBUSY)}));
  code.push_back(allow);
  return code;
}

const Signature& signature_of(const seccomp_data& call) {
  const auto number = call.arch == native_architecture ? &CallNumbers::native : &CallNumbers::x86;
  return *std::ranges::find(signatures, call.nr,
                            [number](const Signature& one) { return one.numbers.*number; });
}

/// One call, with its arguments copied out of the caller's reach.
class Emulation {
 public:
  Emulation(BorrowedFd listener, const seccomp_notif& call, const MountIds& own_mounts)
      : listener_(listener),
        call_(call),
        own_mounts_(own_mounts),
        signature_(signature_of(call.data)),
        flags_(argument(signature_.flags, signature_.fixed_flags)),
        mode_(argument(signature_.mode, 0) & ALLPERMS) {}

  void run() {
    const Caller caller(static_cast<pid_t>(call_.pid));
    // The pid could have been reused before we opened it, so check that the call is still waiting.
    check(::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &call_.id), "find the caller");
    place_ = caller.locate(argument(signature_.descriptor, AT_FDCWD), read_path(caller));
    const auto& arguments = call_.data.args;
    const bool has_attribute = signature_.operation == Operation::setxattr;
    const std::string name = has_attribute ? caller.read_string(arguments[attribute_name]) : "";
    const std::string value =
        has_attribute ? caller.read_bytes(arguments[attribute_value], argument(attribute_size, 0))
                      : "";

    const Fd descriptors = open_directory(current_directory, "/proc/self/fd");
    caller.impersonate();
    // From here on, a descriptor's number is a path to its file.
    check(::fchdir(descriptors.get()), "enter /proc/self/fd");
    if (signature_.operation == Operation::open) {
      return open();
    }
    has_attribute ? set_attribute(name, value) : change_mode();
    answer(listener_, call_, 0);
  }

 private:
  [[nodiscard]] int argument(int index, int otherwise) const {
    return index < 0 ? otherwise : static_cast<int>(call_.data.args[index]);
  }

  [[nodiscard]] std::string read_path(const Caller& caller) const {
    if (signature_.path < 0) {
      return "";
    }
    std::string path = caller.read_string(call_.data.args[signature_.path]);
    if (path.empty() &&
        (signature_.numbers.native != sys_fchmodat2 || (flags_ & AT_EMPTY_PATH) == 0)) {
      throw system_error(ENOENT, "use an empty path");
    }
    return path;
  }

  [[nodiscard]] Fd find_file(bool follow) const {
    return place_.path.empty()
               ? duplicate(place_.start)
               : open_file(place_.start, place_.path, O_PATH | (follow ? 0 : O_NOFOLLOW));
  }

  [[nodiscard]] bool is_containers_own(BorrowedFd file) const {
    return own_mounts_.contains(mount_id_of(file));
  }

  void change_mode() const {
    const Fd file = find_file((flags_ & AT_SYMLINK_NOFOLLOW) == 0);
    const mode_t type = status_of(file).st_mode;
    if (S_ISLNK(type) || (!S_ISDIR(type) && !is_containers_own(file))) {
      throw system_error(S_ISLNK(type) ? EOPNOTSUPP : EPERM, "change the mode");
    }
    check(::chmod(std::to_string(file.get()).c_str(), mode_), "change the mode");
  }

  void set_attribute(const std::string& name, const std::string& value) const {
    const Fd file = find_file((flags_ & AT_SYMLINK_NOFOLLOW) == 0);
    if (name == "security.capability" && !is_containers_own(file)) {
      throw system_error(EPERM, "set the attribute");
    }
    check(::setxattr(std::to_string(file.get()).c_str(), name.c_str(), value.data(), value.size(),
                     argument(attribute_flags, 0)),
          "set the attribute");
  }

  /// What a device or a file of the kernel's shows depends on who opens it, and we are not in all
  /// of the caller's namespaces.
  [[nodiscard]] Fd open_existing() const {
    const Fd file = find_file((flags_ & O_NOFOLLOW) == 0);
    if (!S_ISREG(status_of(file).st_mode) || filesystem_of(file) == PROC_SUPER_MAGIC) {
      throw system_error(EPERM, "open the file");
    }
    return open_file(current_directory, std::to_string(file.get()),
                     flags_ & ~(O_CREAT | O_NOFOLLOW));
  }

  void open() const {
    if ((flags_ & O_PATH) != 0) {
      throw system_error(EINVAL, "create the file");
    }
    const bool named = (flags_ & unnamed_file) == 0;
    const Fd file(::openat(place_.start.get(), place_.path.c_str(), flags_ | (named ? O_EXCL : 0),
                           mode_ & ~set_id_bits));
    if (!file && (errno == EEXIST || place_.path.empty()) && (flags_ & O_EXCL) == 0) {
      return return_descriptor(open_existing());
    }
    check(file.get(), "create the file");
    try {
      if (is_containers_own(file)) {
        const mode_t granted = status_of(file).st_mode & ALLPERMS;
        check(::fchmod(file.get(), granted | (mode_ & set_id_bits)), "change the mode");
      }
      return_descriptor(file);
    } catch (const Error&) {
      // A signal makes the caller start its call again, and O_EXCL would then fail.
      if (named) {
        ::unlinkat(place_.start.get(), place_.path.c_str(), 0);
      }
      throw;
    }
  }

  /// Ends the call, with a copy of the descriptor as its result.
  void return_descriptor(BorrowedFd file) const {
    const seccomp_notif_addfd request{
        .id = call_.id,
        .flags = SECCOMP_ADDFD_FLAG_SEND,
        .srcfd = static_cast<std::uint32_t>(file.get()),
        .newfd_flags = static_cast<std::uint32_t>(flags_ & O_CLOEXEC)};
    check(::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ADDFD, &request), "pass the file on");
  }

  BorrowedFd listener_;
  const seccomp_notif& call_;
  const MountIds& own_mounts_;
  const Signature& signature_;
  int flags_;
  mode_t mode_;
  Caller::Place place_;
};

}  // namespace

SeccompFilter compile_setuid_filter(const spec::SeccompProfile& profile) {
  SeccompFilter code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch))};
  append_if_equal(code, native_architecture, compile_checks(&CallNumbers::native));
  if (std::ranges::count(profile.extra_architectures, "x86") > 0) {
    append_if_equal(code, AUDIT_ARCH_I386, compile_checks(&CallNumbers::x86));
  }
  code.push_back(refuse(ENOSYS));
  return code;
}

void emulate_call(BorrowedFd listener, const seccomp_notif& call, const MountIds& own_mounts) {
  try {
    Emulation(listener, call, own_mounts).run();
  } catch (const std::exception&) {
    const int error_number = current_error().error_number();
    answer(listener, call, error_number != 0 ? error_number : EPERM);
  }
}

void answer(BorrowedFd listener, const seccomp_notif& call, int error_number) {
  seccomp_notif_resp response{.id = call.id, .error = -error_number};
  ::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

}  // namespace hutch::container
