#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_profile.hpp"

// Left out on purpose, as ways into the kernel that few programs need: io_uring, userfaultfd, the
// keyrings, kexec, swap, modify_ldt, vmsplice, and socket families beyond the common ones.
namespace hutch::security {
namespace {

using spec::SeccompCondition;
using spec::SeccompRule;
using Operator = SeccompCondition::Operator;

constexpr spec::SeccompAction allow = SECCOMP_RET_ALLOW;
constexpr spec::SeccompAction not_permitted = SECCOMP_RET_ERRNO | EPERM;
constexpr spec::SeccompAction not_implemented = SECCOMP_RET_ERRNO | ENOSYS;
constexpr spec::SeccompAction no_such_family = SECCOMP_RET_ERRNO | EAFNOSUPPORT;

constexpr std::array ordinary_calls = {
    // Descriptors
    "close close_range copy_file_range dup dup2 dup3 fadvise64 fallocate fcntl fdatasync flock "
    "fsync ftruncate lseek pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read "
    "readahead readv sendfile splice sync sync_file_range syncfs tee write writev cachestat",
    // Paths
    "access chdir chmod chown creat faccessat faccessat2 fchdir fchmod fchmodat fchmodat2 fchown "
    "fchownat fstat fstatfs futimesat getcwd getdents getdents64 lchown link linkat lstat mkdir "
    "mkdirat mknod mknodat name_to_handle_at newfstatat open openat openat2 readlink readlinkat "
    "rename renameat renameat2 rmdir stat statfs statx symlink symlinkat truncate umask unlink "
    "unlinkat utime utimensat utimes",
    // Extended attributes
    "fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr "
    "lremovexattr lsetxattr removexattr setxattr",
    // Waiting for events
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy "
    "io_getevents io_pgetevents io_setup io_submit poll ppoll pselect6 select",
    // Memory
    "brk madvise map_shadow_stack membarrier memfd_create mincore mlock mlock2 mlockall mmap "
    "mprotect mremap mseal msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    "remap_file_pages",
    // Processes and threads
    "arch_prctl execve execveat exit exit_group fork futex futex_requeue futex_wait futex_waitv "
    "futex_wake get_robust_list get_thread_area getpgid getpgrp getpid getppid getsid gettid "
    "pidfd_open prctl process_mrelease process_vm_readv process_vm_writev ptrace restart_syscall "
    "riscv_flush_icache rseq set_robust_list set_thread_area set_tid_address setpgid setsid vfork "
    "wait4 waitid",
    // Identity, and giving up rights
    "capget capset getegid geteuid getgid getgroups getresgid getresuid getuid landlock_add_rule "
    "landlock_create_ruleset landlock_restrict_self seccomp setfsgid setfsuid setgid setgroups "
    "setregid setresgid setresuid setreuid setuid",
    // Scheduling and resources
    "getcpu getpriority getrandom getrlimit getrusage ioprio_get ioprio_set prlimit64 "
    "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
    "sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam "
    "sched_setscheduler sched_yield setpriority setrlimit sysinfo times uname",
    // Signals
    "kill pause pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo "
    "rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 "
    "tgkill tkill",
    // Time
    "adjtimex alarm clock_adjtime clock_getres clock_gettime clock_nanosleep getitimer "
    "gettimeofday nanosleep setitimer time timer_create timer_delete timer_getoverrun "
    "timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime",
    // Sockets
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown",
    // System V and POSIX IPC
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv "
    "msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget",
};

struct CapabilityCalls {
  /// Any one of these capabilities allows the calls.
  Capabilities capabilities;
  const char* calls;
};

constexpr Capabilities admin = capability(CAP_SYS_ADMIN);
constexpr std::array capability_calls = {
    CapabilityCalls{
        admin,
        "fanotify_init fanotify_mark fsconfig fsmount fsopen fspick mount mount_setattr "
        "move_mount open_tree pivot_root quotactl quotactl_fd setdomainname sethostname setns "
        "umount2"},
    CapabilityCalls{admin | capability(CAP_BPF), "bpf"},
    CapabilityCalls{admin | capability(CAP_PERFMON), "perf_event_open"},
    CapabilityCalls{admin | capability(CAP_SYSLOG), "syslog"},
    CapabilityCalls{capability(CAP_DAC_READ_SEARCH), "open_by_handle_at"},
    CapabilityCalls{capability(CAP_SYS_BOOT), "reboot"},
    CapabilityCalls{capability(CAP_SYS_CHROOT), "chroot"},
    CapabilityCalls{capability(CAP_SYS_MODULE), "delete_module finit_module init_module"},
    CapabilityCalls{capability(CAP_SYS_NICE),
                    "get_mempolicy mbind set_mempolicy set_mempolicy_home_node"},
    CapabilityCalls{capability(CAP_SYS_PACCT), "acct"},
    CapabilityCalls{capability(CAP_SYS_PTRACE), "kcmp pidfd_getfd process_madvise"},
    CapabilityCalls{capability(CAP_SYS_RAWIO), "ioperm iopl"},
    CapabilityCalls{capability(CAP_SYS_TIME), "clock_settime settimeofday"},
    CapabilityCalls{capability(CAP_SYS_TTY_CONFIG), "vhangup"},
};

/// Each entry is a call, and then the further names that it has on 32-bit x86.
constexpr std::array calls_with_32_bit_forms = {
    // Larger files and offsets
    "fadvise64 fadvise64_64", "fcntl fcntl64", "fstat fstat64", "fstatfs fstatfs64",
    "ftruncate ftruncate64", "getrlimit ugetrlimit", "lseek _llseek", "lstat lstat64", "mmap mmap2",
    "newfstatat fstatat64", "sendfile sendfile64", "stat stat64", "statfs statfs64",
    "truncate truncate64",
    // Larger ids
    "chown chown32", "fchown fchown32", "getegid getegid32", "geteuid geteuid32", "getgid getgid32",
    "getgroups getgroups32", "getresgid getresgid32", "getresuid getresuid32", "getuid getuid32",
    "lchown lchown32", "setfsgid setfsgid32", "setfsuid setfsuid32", "setgid setgid32",
    "setgroups setgroups32", "setregid setregid32", "setresgid setresgid32",
    "setresuid setresuid32", "setreuid setreuid32", "setuid setuid32",
    // Larger times
    "clock_adjtime clock_adjtime64", "clock_getres clock_getres_time64",
    "clock_gettime clock_gettime64", "clock_nanosleep clock_nanosleep_time64",
    "clock_settime clock_settime64", "futex futex_time64", "io_pgetevents io_pgetevents_time64",
    "mq_timedreceive mq_timedreceive_time64", "mq_timedsend mq_timedsend_time64",
    "ppoll ppoll_time64", "pselect6 pselect6_time64", "recvmmsg recvmmsg_time64",
    "rt_sigtimedwait rt_sigtimedwait_time64", "sched_rr_get_interval sched_rr_get_interval_time64",
    "semtimedop semtimedop_time64", "timer_gettime timer_gettime64",
    "timer_settime timer_settime64", "timerfd_gettime timerfd_gettime64",
    "timerfd_settime timerfd_settime64", "utimensat utimensat_time64",
    // Older forms
    "recvfrom recv", "rt_sigaction sigaction signal", "rt_sigpending sigpending",
    "rt_sigprocmask sigprocmask", "rt_sigreturn sigreturn", "rt_sigsuspend sigsuspend",
    "select _newselect", "sendto send", "setpriority nice", "settimeofday stime", "umount2 umount",
    "wait4 waitpid"};

SeccompRule rule(std::string_view calls, spec::SeccompAction action,
                 std::vector<SeccompCondition> conditions = {}) {
  const auto names = split(calls, ' ');
  return {{names.begin(), names.end()}, action, std::move(conditions)};
}

SeccompCondition has_bits(unsigned argument, std::uint64_t mask, std::uint64_t bits) {
  return {argument, Operator::masked_equal, mask, bits};
}

/// The kernel ignores the upper half of an int argument, so a filter must too.
SeccompCondition int_is(unsigned argument, std::uint32_t value) {
  return has_bits(argument, UINT32_MAX, value);
}

void add_namespace_rules(std::vector<SeccompRule>& rules, bool may_create) {
  if (may_create) {
    rules.push_back(rule("clone clone3 unshare", allow));
    return;
  }
  // clone3 keeps its flags in memory, where no filter can look, and so stays unlisted.
  constexpr std::uint64_t namespaces = CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS |
                                       CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS;
  rules.push_back(rule("clone", allow, {has_bits(0, namespaces, 0)}));
  rules.push_back(rule("unshare", allow, {has_bits(0, namespaces | CLONE_NEWTIME, 0)}));
  rules.push_back(rule("clone unshare", not_permitted));
}

void add_argument_rules(std::vector<SeccompRule>& rules) {
  // These two push input into a terminal.
  rules.push_back(rule("ioctl", not_permitted, {int_is(1, TIOCSTI)}));
  rules.push_back(rule("ioctl", not_permitted, {int_is(1, TIOCLINUX)}));
  rules.push_back(rule("ioctl", allow));

  for (const std::uint32_t family : {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, AF_PACKET}) {
    rules.push_back(rule("socket", allow, {int_is(0, family)}));
  }
  rules.push_back(rule("socketpair", allow, {int_is(0, AF_UNIX)}));
  rules.push_back(rule("socket socketpair", no_such_family));

  constexpr std::uint32_t query = UINT32_MAX;
  rules.push_back(rule("personality", allow, {int_is(0, query)}));
  constexpr std::uint32_t harmless = std::uint32_t{PER_LINUX32} | UNAME26;
  rules.push_back(rule("personality", allow, {has_bits(0, ~harmless, 0)}));
  rules.push_back(rule("personality", not_permitted));
}

}  // namespace

spec::SeccompProfile default_seccomp_profile(Capabilities capabilities) {
  std::vector<SeccompRule> rules;
  rules.reserve(ordinary_calls.size() + capability_calls.size());
  for (const char* calls : ordinary_calls) {
    rules.push_back(rule(calls, allow));
  }
  for (const CapabilityCalls& group : capability_calls) {
    const bool is_held = (capabilities & group.capabilities) != 0;
    rules.push_back(rule(group.calls, is_held ? allow : not_permitted));
  }
  add_namespace_rules(rules, (capabilities & admin) != 0);
  add_argument_rules(rules);
  return {not_implemented, std::move(rules)};
}

spec::SeccompProfile browser_seccomp_profile(spec::Capabilities capabilities) {
  // Without a mount namespace or `mount`, a new user namespace reaches no filesystem's code.
  constexpr std::uint64_t others = CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNS | CLONE_NEWUTS;
  spec::SeccompProfile profile = default_seccomp_profile(capabilities);
  profile.rules.insert(profile.rules.begin(),
                       {{{"clone"}, allow, {has_bits(0, others, 0)}},
                        {{"unshare"}, allow, {has_bits(0, others | CLONE_NEWTIME, 0)}},
                        {{"chroot"}, allow}});
  return profile;
}

void extend_to_32_bit_calls(spec::SeccompProfile& profile) {
  profile.extra_architectures.emplace_back("x86");
  for (const char* entry : calls_with_32_bit_forms) {
    const std::vector<std::string_view> names = split(entry, ' ');
    for (SeccompRule& listed : profile.rules) {
      if (std::ranges::count(listed.calls, names.front()) > 0) {
        listed.calls.insert(listed.calls.end(), names.begin() + 1, names.end());
      }
    }
  }
}

void deny_for_pid_one(spec::SeccompProfile& profile, const char* call, unsigned pid_argument) {
  profile.rules.insert(profile.rules.begin(), rule(call, not_permitted, {int_is(pid_argument, 1)}));
}

}  // namespace hutch::security
