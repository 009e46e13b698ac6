#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/file_status.hpp"
#include "base/privilege.hpp"
#include "base/result.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/container/proc_files.hpp"
#include "runtime/core/impl.hpp"

// Lists a sandbox's processes from the host's /proc, so the image needs no `ps`.
namespace hutch {
namespace {

using container::read_proc_file;

std::uint64_t number_in(std::string_view text) {
  return parse_integer<std::uint64_t>(text).value_or(0);
}

/// Without a cgroup, the members are the processes that see the same mounts as the init.
std::vector<pid_t> list_by_mount_namespace(BorrowedFd proc, pid_t init) {
  const auto namespace_of = [&](const std::string& pid) {
    struct stat status {};
    return ::fstatat(proc.get(), (pid + "/ns/mnt").c_str(), &status, 0) == 0 ? status.st_ino : 0;
  };
  const ino_t wanted = namespace_of(std::to_string(init));
  if (wanted == 0) {
    fail_errno("find the sandbox's processes");
  }
  std::vector<pid_t> members;
  for (const std::string& name : list_directory(proc)) {
    if (const auto pid = parse_integer<pid_t>(name); pid && namespace_of(name) == wanted) {
      members.push_back(*pid);
    }
  }
  return members;
}

std::uint32_t uid_inside(uid_t outside, const IdMap& map) {
  const auto found = std::ranges::find_if(map, [&](const IdExtent& extent) {
    return outside >= extent.outside && outside - extent.outside < extent.count;
  });
  return found != map.end() ? outside - found->outside + found->inside : outside;
}

/// Returns none if the process has ended.
std::vector<std::string> read_arguments(BorrowedFd process, std::size_t limit) {
  const Fd file(::openat(process.get(), "cmdline", O_RDONLY | O_CLOEXEC));
  std::string text(limit, '\0');
  if (!file || ::read(file.get(), text.data(), text.size()) <= 0) {
    return {};
  }
  text.resize(text.find_last_not_of('\0') + 1);
  const auto each = text.empty() ? std::vector<std::string_view>() : split(text, '\0');
  return {each.begin(), each.end()};
}

/// Returns `std::nullopt` if it has ended.
std::optional<ProcessInfo> read_process(BorrowedFd process, pid_t pid, const IdMap& uids,
                                        std::size_t argument_limit) {
  using std::chrono::milliseconds;
  const std::string stat = read_proc_file(process, "stat");
  const std::string status = read_proc_file(process, "status");
  // The name is in parentheses, and may hold more of them.
  const std::size_t name_start = stat.find('(') + 1;
  const std::size_t name_end = stat.rfind(')');
  const std::vector<std::string_view> ids = split(container::proc_field(status, "Uid"), '\t');
  if (name_end == std::string::npos || ids.size() < 2) {
    return std::nullopt;
  }
  const std::vector<std::string_view> fields = split(std::string_view(stat).substr(name_end), ' ');
  // `position` is as in proc(5), where the name is the second field.
  const auto field = [&](std::size_t position) { return number_in(fields.at(position - 2)); };
  const auto from_ticks = [](std::uint64_t ticks) {
    return milliseconds(ticks * 1000 / ::sysconf(_SC_CLK_TCK));
  };
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return ProcessInfo{
      .pid = pid,
      .parent_pid = static_cast<int>(field(4)),
      .uid = uid_inside(parse_integer<uid_t>(ids[1]).value_or(0), uids),
      .state = fields.at(1).front(),
      .terminal = field(7) == 0 ? "" : fmt::format("pts/{}", minor(field(7))),
      .started = std::chrono::system_clock::now() - to_duration(uptime) + from_ticks(field(22)),
      .cpu_time = from_ticks(field(14) + field(15)),
      .virtual_bytes = field(23),
      .resident_bytes = field(24) * ::sysconf(_SC_PAGESIZE),
      .name = stat.substr(name_start, name_end - name_start),
      .arguments = read_arguments(process, argument_limit)};
}

}  // namespace

Result<std::vector<ProcessInfo>> Sandbox::processes() const {
  return guarded([&] {
    const pid_t init = impl_->handle.running_state().pid;
    const cgroup::Paths cgroups = impl_->handle.current_record().cgroups;
    const Fd proc = open_directory(current_directory, "/proc");
    std::vector<pid_t> pids = cgroups.unified.empty() ? list_by_mount_namespace(proc, init)
                                                      : cgroup::list_processes(cgroups);
    std::ranges::sort(pids);
    const IdMap uids = parse_id_map(read_proc_file(proc, fmt::format("{}/uid_map", init)));
    // Forks share their parent's arguments, so a sandbox could show gigabytes at no cost to itself.
    constexpr std::size_t limit_of_all = 4 << 20;
    const std::size_t argument_limit =
        std::clamp<std::size_t>(limit_of_all / (pids.size() + 1), 256, 128 << 10);
    std::vector<ProcessInfo> found;
    for (const pid_t pid : pids) {
      const Fd process = try_open_file(proc, std::to_string(pid), O_RDONLY | O_DIRECTORY);
      if (auto one = process ? read_process(process, pid, uids, argument_limit) : std::nullopt) {
        found.push_back(std::move(*one));
      }
    }
    // A sandbox that has stopped meanwhile may have left its pids to others.
    (void)impl_->handle.running_state();
    return found;
  });
}

}  // namespace hutch
