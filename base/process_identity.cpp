#include "base/process_identity.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/pidfd.hpp"
#include "base/text.hpp"

namespace hutch {
namespace {

std::uint64_t start_time_of(pid_t pid) {
  // The fields are counted from the end of the name, which may hold anything.
  constexpr std::size_t start_time_field = 20;
  const std::string status =
      try_read_file(current_directory, fmt::format("/proc/{}/stat", pid)).value_or(")");
  const auto fields = split(std::string_view(status).substr(status.rfind(')')), ' ');
  return fields.size() > start_time_field
             ? parse_integer<std::uint64_t>(fields[start_time_field]).value_or(0)
             : 0;
}

}  // namespace

std::string current_boot_id() {
  return std::string(trim(read_file(current_directory, "/proc/sys/kernel/random/boot_id")));
}

ProcessIdentity ProcessIdentity::current() {
  return of(::getpid());
}

ProcessIdentity ProcessIdentity::of(pid_t pid) {
  return {pid, start_time_of(pid),
          status_of(open_file(current_directory, "/proc/self/ns/pid", O_PATH)).st_ino,
          current_boot_id()};
}

Fd ProcessIdentity::open() const {
  const ProcessIdentity us = current();
  if (us.boot_id != boot_id || us.pid_namespace != pid_namespace) {
    return {};
  }
  Fd process = try_open_pidfd(pid);
  const bool alive = process && !wait_for(process, POLLIN, std::chrono::milliseconds(0)) &&
                     start_time_of(pid) == start_time;
  return alive ? std::move(process) : Fd();
}

bool ProcessIdentity::has_ended() const {
  const ProcessIdentity us = current();
  return us.boot_id != boot_id || (us.pid_namespace == pid_namespace && !open());
}

}  // namespace hutch
