#include "runtime/container/setuid/caller.hpp"

#include <grp.h>
#include <linux/limits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/container/namespaces.hpp"
#include "runtime/container/proc_files.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::container {
namespace {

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

}  // namespace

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
  const Fd root = open_file(thread_, "root", O_PATH);
  check(::fchdir(root.get()), "enter the caller's root");
  check(::chroot("."), "enter the caller's root");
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

}  // namespace hutch::container
