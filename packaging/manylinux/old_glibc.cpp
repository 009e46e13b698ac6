// What the library uses and glibc 2.28 lacks. Only the wheel's modules see these definitions.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>

extern "C" {

extern const char* const sys_sigabbrev[NSIG];

// libstdc++ then always counts references atomically.
char __libc_single_threaded = 0;

int fsopen(const char* type, unsigned flags) noexcept {
  return static_cast<int>(::syscall(SYS_fsopen, type, flags));
}

int fsconfig(int context, unsigned command, const char* key, const void* value, int aux) noexcept {
  return static_cast<int>(::syscall(SYS_fsconfig, context, command, key, value, aux));
}

int fsmount(int context, unsigned flags, unsigned attributes) noexcept {
  return static_cast<int>(::syscall(SYS_fsmount, context, flags, attributes));
}

int move_mount(int from, const char* from_path, int to, const char* to_path,
               unsigned flags) noexcept {
  return static_cast<int>(::syscall(SYS_move_mount, from, from_path, to, to_path, flags));
}

int mount_setattr(int directory, const char* path, unsigned flags, mount_attr* attributes,
                  size_t size) noexcept {
  return static_cast<int>(::syscall(SYS_mount_setattr, directory, path, flags, attributes, size));
}

int open_tree(int directory, const char* path, unsigned flags) noexcept {
  return static_cast<int>(::syscall(SYS_open_tree, directory, path, flags));
}

int close_range(unsigned first, unsigned last, int flags) noexcept {
  return static_cast<int>(::syscall(SYS_close_range, first, last, flags));
}

const char* sigabbrev_np(int number) noexcept {
  return number > 0 && number < NSIG ? sys_sigabbrev[number] : nullptr;
}

const char* strerrorname_np(int number) noexcept {
  switch (number) {
#define E(name) \
  case name:    \
    return #name;
    // clang-format off
    E(EPERM) E(ENOENT) E(ESRCH) E(EINTR) E(EIO) E(ENXIO) E(E2BIG) E(ENOEXEC) E(EBADF) E(ECHILD)
    E(EAGAIN) E(ENOMEM) E(EACCES) E(EFAULT) E(ENOTBLK) E(EBUSY) E(EEXIST) E(EXDEV) E(ENODEV)
    E(ENOTDIR) E(EISDIR) E(EINVAL) E(ENFILE) E(EMFILE) E(ENOTTY) E(ETXTBSY) E(EFBIG) E(ENOSPC)
    E(ESPIPE) E(EROFS) E(EMLINK) E(EPIPE) E(EDOM) E(ERANGE) E(EDEADLK) E(ENAMETOOLONG) E(ENOLCK)
    E(ENOSYS) E(ENOTEMPTY) E(ELOOP) E(ENOMSG) E(EIDRM) E(ECHRNG) E(EL2NSYNC) E(EL3HLT) E(EL3RST)
    E(ELNRNG) E(EUNATCH) E(ENOCSI) E(EL2HLT) E(EBADE) E(EBADR) E(EXFULL) E(ENOANO) E(EBADRQC)
    E(EBADSLT) E(EBFONT) E(ENOSTR) E(ENODATA) E(ETIME) E(ENOSR) E(ENONET) E(ENOPKG) E(EREMOTE)
    E(ENOLINK) E(EADV) E(ESRMNT) E(ECOMM) E(EPROTO) E(EMULTIHOP) E(EDOTDOT) E(EBADMSG) E(EOVERFLOW)
    E(ENOTUNIQ) E(EBADFD) E(EREMCHG) E(ELIBACC) E(ELIBBAD) E(ELIBSCN) E(ELIBMAX) E(ELIBEXEC)
    E(EILSEQ) E(ERESTART) E(ESTRPIPE) E(EUSERS) E(ENOTSOCK) E(EDESTADDRREQ) E(EMSGSIZE)
    E(EPROTOTYPE) E(ENOPROTOOPT) E(EPROTONOSUPPORT) E(ESOCKTNOSUPPORT) E(EOPNOTSUPP) E(EPFNOSUPPORT)
    E(EAFNOSUPPORT) E(EADDRINUSE) E(EADDRNOTAVAIL) E(ENETDOWN) E(ENETUNREACH) E(ENETRESET)
    E(ECONNABORTED) E(ECONNRESET) E(ENOBUFS) E(EISCONN) E(ENOTCONN) E(ESHUTDOWN) E(ETOOMANYREFS)
    E(ETIMEDOUT) E(ECONNREFUSED) E(EHOSTDOWN) E(EHOSTUNREACH) E(EALREADY) E(EINPROGRESS) E(ESTALE)
    E(EUCLEAN) E(ENOTNAM) E(ENAVAIL) E(EISNAM) E(EREMOTEIO) E(EDQUOT) E(ENOMEDIUM) E(EMEDIUMTYPE)
    E(ECANCELED) E(ENOKEY) E(EKEYEXPIRED) E(EKEYREVOKED) E(EKEYREJECTED) E(EOWNERDEAD)
    E(ENOTRECOVERABLE) E(ERFKILL) E(EHWPOISON)
    default: return nullptr;
    // clang-format on
#undef E
  }
}

const char* strerrordesc_np(int number) noexcept {
  static const locale_t untranslated = ::newlocale(LC_ALL_MASK, "C", nullptr);
  const bool is_known = number == 0 || ::strerrorname_np(number) != nullptr;
  return is_known ? ::strerror_l(number, untranslated) : nullptr;
}

// libstdc++ reads its own clock after a timeout, so a step of the time of day ends no wait early.
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  constexpr long second = 1'000'000'000;
  timespec now{};
  timespec wall{};
  ::clock_gettime(clock, &now);
  ::clock_gettime(CLOCK_REALTIME, &wall);
  const long nanoseconds = wall.tv_nsec + deadline->tv_nsec - now.tv_nsec + second;
  wall.tv_sec += deadline->tv_sec - now.tv_sec - 1 + nanoseconds / second;
  wall.tv_nsec = nanoseconds % second;
  return ::pthread_cond_timedwait(condition, mutex, &wall);
}

// Before glibc 2.34, this misses an inheritable descriptor that another thread opens meanwhile.
int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t* actions,
                                             int first) noexcept {
  static const auto real = reinterpret_cast<decltype(&posix_spawn_file_actions_addclosefrom_np)>(
      ::dlsym(RTLD_DEFAULT, "posix_spawn_file_actions_addclosefrom_np"));
  if (real != nullptr) {
    return real(actions, first);
  }
  const std::unique_ptr<DIR, int (*)(DIR*)> open_fds(::opendir("/proc/self/fd"), ::closedir);
  if (!open_fds) {
    return errno;
  }
  while (const dirent* entry = ::readdir(open_fds.get())) {
    const int fd = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (fd >= first && ::fcntl(fd, F_GETFD) == 0) {
      if (const int error_number = ::posix_spawn_file_actions_addclose(actions, fd)) {
        return error_number;
      }
    }
  }
  return 0;
}

}  // extern "C"
