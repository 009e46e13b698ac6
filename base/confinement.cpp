#include "base/confinement.hpp"

#include <linux/capability.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

scmp_arg_cmp argument_is(unsigned index, scmp_datum_t value) {
  return {index, SCMP_CMP_EQ, value};
}

scmp_arg_cmp argument_has(unsigned index, scmp_datum_t flags) {
  return {index, SCMP_CMP_MASKED_EQ, flags, flags};
}

scmp_arg_cmp argument_lacks(unsigned index, scmp_datum_t flags) {
  return {index, SCMP_CMP_MASKED_EQ, flags, 0};
}

/// A seccomp filter that starts with what any process needs to compute and to use its descriptors.
/// Other calls get ENOSYS, which libraries tolerate when they look for an optional file.
class AllowList {
 public:
  AllowList() {
    if (!filter_) {
      throw std::bad_alloc();
    }
    allow({SCMP_SYS(brk),
           SCMP_SYS(clock_gettime),
           SCMP_SYS(close),
           SCMP_SYS(exit_group),
           SCMP_SYS(futex),
           SCMP_SYS(getrandom),
           SCMP_SYS(lseek),
           SCMP_SYS(memfd_create),
           SCMP_SYS(mremap),
           SCMP_SYS(munmap),
           SCMP_SYS(poll),
           SCMP_SYS(ppoll),
           SCMP_SYS(pread64),
           SCMP_SYS(read),
           SCMP_SYS(recvfrom),
           SCMP_SYS(recvmsg),
           SCMP_SYS(restart_syscall),
           SCMP_SYS(sendmsg),
           SCMP_SYS(sendto),
           SCMP_SYS(write)});
    // The sanitizers need these. UBSan tests whether memory is readable by writing it to a pipe.
    allow({SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(pipe), SCMP_SYS(pipe2),
           SCMP_SYS(rt_sigprocmask), SCMP_SYS(sched_yield), SCMP_SYS(sigaltstack)});
    allow_if(SCMP_SYS(mmap), {argument_lacks(2, PROT_EXEC)});
    allow_if(SCMP_SYS(mprotect), {argument_lacks(2, PROT_EXEC)});
    allow_if(SCMP_SYS(madvise), {argument_is(2, MADV_DONTNEED)});
    // The later commands, such as F_SETOWN, can reach other processes.
    allow_if(SCMP_SYS(fcntl), {{1, SCMP_CMP_LE, F_SETFL}});
    allow_if(SCMP_SYS(fcntl), {argument_is(1, F_DUPFD_CLOEXEC)});
  }

  void allow(std::initializer_list<int> calls) {
    for (const int call : calls) {
      allow_if(call, {});
    }
  }

  void allow_if(int call, std::initializer_list<scmp_arg_cmp> conditions) {
    require(::seccomp_rule_add_array(filter_.get(), SCMP_ACT_ALLOW, call,
                                     static_cast<unsigned>(conditions.size()), conditions.begin()));
  }

  /// This sets no_new_privs too.
  void load() {
    require(::seccomp_attr_set(filter_.get(), SCMP_FLTATR_API_SYSRAWRC, 1));
    require(::seccomp_load(filter_.get()));
  }

 private:
  static void require(int result) {
    if (result < 0) {
      throw system_error(-result, "confine a helper with seccomp");
    }
  }

  std::unique_ptr<void, void (*)(void*)> filter_{::seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                 ::seccomp_release};
};

/// Drops all capabilities but those in `wanted`.
void keep_capabilities(std::initializer_list<int> wanted) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> before{};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> after{};
  check(::syscall(SYS_capget, &header, before.data()), "read a helper's capabilities");
  for (const int number : wanted) {
    __user_cap_data_struct& word = after.at(CAP_TO_INDEX(number));
    word.permitted |= before.at(CAP_TO_INDEX(number)).permitted & CAP_TO_MASK(number);
    word.effective = word.permitted;
  }
  check(::syscall(SYS_capset, &header, after.data()), "drop a helper's capabilities");
}

/// Variables often hold secrets. Unsetting one would leave its bytes in memory.
void erase_variables() {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    ::explicit_bzero(*entry, std::strlen(*entry));
  }
  ::clearenv();
}

void confine(AllowList& calls, std::initializer_list<int> capabilities,
             std::initializer_list<BorrowedFd> kept) {
  erase_variables();
  close_all_but(kept);
  keep_capabilities(capabilities);
  check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a helper to its parent");
  calls.load();
}

}  // namespace

void confine_parser(std::initializer_list<BorrowedFd> kept) {
  AllowList calls;
  confine(calls, {}, kept);
}

void confine_network_client(std::initializer_list<BorrowedFd> kept) {
  AllowList calls;
  calls.allow_if(SCMP_SYS(clone), {argument_has(0, CLONE_THREAD)});
  calls.allow({SCMP_SYS(clock_nanosleep), SCMP_SYS(exit), SCMP_SYS(rseq), SCMP_SYS(rt_sigaction),
               SCMP_SYS(rt_sigreturn), SCMP_SYS(sched_getaffinity), SCMP_SYS(set_robust_list)});
  for (const int family : {AF_INET, AF_INET6}) {
    calls.allow_if(SCMP_SYS(socket), {argument_is(0, family), {2, SCMP_CMP_LE, IPPROTO_TCP}});
  }
  calls.allow({SCMP_SYS(connect), SCMP_SYS(eventfd2), SCMP_SYS(getpeername), SCMP_SYS(getsockname),
               SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(shutdown)});
  // A pair of datagram sockets could send to any socket in the filesystem.
  constexpr scmp_datum_t type_bits = 0xf;
  calls.allow_if(SCMP_SYS(socketpair),
                 {argument_is(0, AF_UNIX), {1, SCMP_CMP_MASKED_EQ, type_bits, SOCK_STREAM}});
  confine(calls, {}, kept);
}

void confine_writer(Fd directory, FileCapabilities capabilities,
                    std::initializer_list<BorrowedFd> kept) {
  check(::fchdir(directory.get()), "enter the directory to write");
  check(::chroot("."), "confine a helper with chroot");
  directory.reset();

  AllowList calls;
  for (const int flags : {O_CREAT | O_EXCL, O_DIRECTORY}) {
    calls.allow_if(SCMP_SYS(openat), {argument_has(2, flags)});
  }
  calls.allow(
      {SCMP_SYS(fchdir),    SCMP_SYS(fchmodat),   SCMP_SYS(fchownat),   SCMP_SYS(fgetxattr),
       SCMP_SYS(fsetxattr), SCMP_SYS(fstat),      SCMP_SYS(ftruncate),  SCMP_SYS(getdents64),
       SCMP_SYS(geteuid),   SCMP_SYS(linkat),     SCMP_SYS(llistxattr), SCMP_SYS(lremovexattr),
       SCMP_SYS(lsetxattr), SCMP_SYS(mkdirat),    SCMP_SYS(mknodat),    SCMP_SYS(newfstatat),
       SCMP_SYS(pwrite64),  SCMP_SYS(readlinkat), SCMP_SYS(renameat),   SCMP_SYS(renameat2),
       SCMP_SYS(symlinkat), SCMP_SYS(unlinkat),   SCMP_SYS(utimensat),  SCMP_SYS(wait4)});
  // SYS_ADMIN is needed to make a directory opaque. The filter allows none of its other uses.
  const std::initializer_list<int> all = {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER,   CAP_FSETID,
                                          CAP_MKNOD, CAP_SETFCAP,      CAP_SYS_ADMIN};
  confine(calls, capabilities == FileCapabilities::all ? all : std::initializer_list<int>(), kept);
}

void close_all_but(std::initializer_list<BorrowedFd> kept) {
  set_debug_output({});
  std::vector<unsigned> ends = {~0U};
  for (const BorrowedFd fd : kept) {
    ends.push_back(fd.get());
  }
  std::ranges::sort(ends);
  unsigned first = 0;
  for (const unsigned end : ends) {
    if (first < end) {
      check(::close_range(first, end - 1, 0), "close a helper's descriptors");
    }
    first = end + 1;
  }
}

Message receive_from_confined(const Channel& channel) {
  try {
    return channel.receive();
  } catch (const Error& error) {
    throw Error(error.code(), printable(error.message()), error.error_number());
  }
}

}  // namespace hutch
