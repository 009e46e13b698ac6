#include "runtime/cgroup/cgroup.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/cgroup/placement.hpp"
#include "runtime/cgroup/usage.hpp"

namespace hutch::cgroup {
namespace {

/// Only a process that is stuck in the kernel takes this long to stop or die.
constexpr std::chrono::seconds event_timeout{10};

bool has_event(BorrowedFd events, std::string_view key) {
  std::array<char, 256> buffer;
  const ssize_t size =
      check(::pread(events.get(), buffer.data(), buffer.size(), 0), "read cgroup.events");
  return find_counter({buffer.data(), static_cast<std::size_t>(size)}, key) == 1;
}

bool await_event(BorrowedFd directory, std::string_view key, bool wanted) {
  const Fd events = open_file(directory, "cgroup.events", O_RDONLY);
  while (has_event(events, key) != wanted) {
    if (!wait_for(events, POLLPRI, event_timeout)) {
      return false;
    }
  }
  return true;
}

void make_cgroup(BorrowedFd parent, const std::string& path) {
  check(::mkdirat(parent.get(), path.c_str(), 0755), "create the cgroup {}", quote(path));
}

/// Enables memory, cpu and pids for the children of `directory`, unless v1 has all three.
void enable_usual_controllers(const Paths& paths, const std::string& directory) {
  if (paths.memory.empty() || paths.cpu.empty() || paths.pids.empty()) {
    enable_controllers(directory);
  }
}

void make_unified_cgroup(const Paths& paths) {
  enable_usual_controllers(paths, split_path(paths.unified).parent);
  make_cgroup(current_directory, paths.unified);
}

std::vector<std::string> children_of(BorrowedFd cgroup) {
  std::vector<std::string> names = list_directory(cgroup);
  std::erase_if(names, [&](const std::string& name) {
    const auto status = try_status_of(cgroup, name);
    return !status || !S_ISDIR(status->st_mode);
  });
  return names;
}

void collect_processes(BorrowedFd parent, const std::string& path, std::vector<pid_t>& pids) {
  const Fd cgroup = try_open_file(parent, path, O_RDONLY | O_DIRECTORY);
  // A threaded cgroup has no list of its own, and its processes are in one above.
  if (!cgroup || try_read_file(cgroup, "cgroup.type") == "threaded\n") {
    return;
  }
  const std::string listed = try_read_file(cgroup, "cgroup.procs").value_or("");
  for (const std::string_view line : split(listed, '\n')) {
    // A process of an outer pid namespace reads as 0.
    if (const auto pid = parse_integer<pid_t>(line); pid > 0) {
      pids.push_back(*pid);
    }
  }
  for (const std::string& child : children_of(cgroup)) {
    collect_processes(cgroup, child, pids);
  }
}

/// Returns false if a process is still in it or below it.
bool remove_cgroup(BorrowedFd parent, const std::string& path) {
  const auto removed = [&] {
    return ::unlinkat(parent.get(), path.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
  };
  if (removed()) {
    return true;
  }
  if (errno != EBUSY) {
    fail_errno("remove the cgroup {}", quote(path));
  }
  const Fd directory = open_directory(parent, path);
  for (const std::string& child : children_of(directory)) {
    remove_cgroup(directory, child);
  }
  return removed();
}

/// Moves the container's processes into one of its v1 cgroups.
void gather_processes(const Paths& paths, const std::string& directory) {
  // Those that have not been moved yet may fork meanwhile.
  for (int passes_left = 64; passes_left > 0; --passes_left) {
    std::vector<pid_t> inside = list_processes({directory});
    std::ranges::sort(inside);
    std::vector<pid_t> outside = list_processes(paths);
    std::erase_if(outside, [&](pid_t pid) { return std::ranges::binary_search(inside, pid); });
    if (outside.empty()) {
      return;
    }
    for (const pid_t pid : outside) {
      try {
        write_setting(current_directory, directory + "/cgroup.procs", std::to_string(pid));
      } catch (const Error& error) {
        if (error.error_number() != ESRCH) {
          throw;
        }
      }
    }
  }
  fail(ErrorCode::conflict, "the sandbox starts processes too fast to be moved; pause it first");
}

}  // namespace

Leaf::Leaf(BorrowedFd parent, std::string name) : name_(std::move(name)) {
  make_cgroup(parent, name_);
  directory_ = open_directory(parent, name_);
  events_ = open_file(directory_, "cgroup.events", O_RDONLY);
  kill_ = open_file(directory_, "cgroup.kill", O_WRONLY);
}

bool Leaf::populated() const {
  return has_event(events_, "populated");
}

void Leaf::kill() {
  killed_ = true;
  write_all(kill_, "1");
}

Cgroup::Cgroup(Paths paths, const spec::Limits& limits)
    : paths_(std::move(paths)), limits_(limits) {
  try {
    if (has_room_for_helpers(paths_)) {
      make_unified_cgroup(including_helpers(paths_));
    }
    if (!paths_.unified.empty()) {
      make_unified_cgroup(paths_);
      directory_ = open_directory(current_directory, paths_.unified);
    }
    create_legacy(paths_);
    write_limits(paths_, limits_, {});
    HUTCH_DEBUG("{}", directory_ ? "created the cgroup " + paths_.unified : "found no cgroup");
  } catch (const Error&) {
    destroy(paths_);
    throw;
  }
}

Cgroup::~Cgroup() {
  // Removing the inner cgroups by name is quicker than the search that `destroy` would make.
  for (const auto& leaf : leaves_) {
    ::unlinkat(directory_.get(), leaf->name().c_str(), AT_REMOVEDIR);
  }
  if (has_room_for_helpers(paths_)) {
    ::rmdir(paths_.unified.c_str());
  }
  try {
    destroy(paths_);
  } catch (const std::exception&) {
    // The paths are on record, so whoever removes the sandbox tries again and reports it.
  }
}

std::shared_ptr<Leaf> Cgroup::take_leaf() {
  if (!directory_) {
    return nullptr;
  }
  const auto idle = [](const std::shared_ptr<Leaf>& leaf) {
    return leaf.use_count() == 1 && !leaf->populated();
  };
  // Some kernels kill whatever is cloned into a cgroup that has once been killed.
  std::erase_if(leaves_, [&](const std::shared_ptr<Leaf>& leaf) {
    return leaf->was_killed() && idle(leaf) && remove_cgroup(directory_, leaf->name());
  });
  const auto reusable = [&](const auto& leaf) { return !leaf->was_killed() && idle(leaf); };
  if (const auto found = std::ranges::find_if(leaves_, reusable); found != leaves_.end()) {
    return *found;
  }

  if (leaves_made_ == 0) {
    enable_usual_controllers(paths_, paths_.unified);
    hold_controllers();
  }
  const unsigned number = leaves_made_++;
  auto leaf =
      std::make_shared<Leaf>(directory_, number == 0 ? "main" : fmt::format("exec-{}", number));
  repeat_limits(paths_, leaf->name(), limits_, {});
  HUTCH_DEBUG("created the leaf cgroup {}", leaf->name());
  return leaves_.emplace_back(std::move(leaf));
}

Paths Cgroup::paths_of(const Leaf* leaf) const {
  Paths paths = paths_;
  if (leaf != nullptr) {
    paths.unified += "/" + leaf->name();
  }
  return paths;
}

void Cgroup::extend(Paths wider) {
  paths_ = std::move(wider);
  create_legacy(paths_);
  // Without a limit of its own, cpuacct is of no use to processes that are running already.
  if (const std::string cpuset = paths_.legacy_for("cpuset"); !cpuset.empty()) {
    gather_processes(paths_, cpuset);
  }
}

void Cgroup::set_limits(const spec::Limits& limits) {
  try {
    write_limits_everywhere(limits, limits_);
  } catch (const Error&) {
    write_limits_everywhere(limits_, limits);
    throw;
  }
  limits_ = limits;
  if (leaves_made_ > 0) {
    hold_controllers();
  }
  HUTCH_DEBUG("changed the limits of the cgroup {}", paths_.unified);
}

void Cgroup::write_limits_everywhere(const spec::Limits& limits,
                                     const spec::Limits& previous) const {
  write_limits(paths_, limits, previous);
  for (const auto& leaf : leaves_) {
    repeat_limits(paths_, leaf->name(), limits, previous);
  }
}

/// At a reload, systemd turns off the controllers that none of its units need, and their limits go
/// with them. The kernel refuses that for one that a child has enabled for its own children.
void Cgroup::hold_controllers() const {
  std::set<std::string> controllers;
  if (limits_.has_cpuset()) {
    controllers.insert("cpuset");
  }
  if (limits_.has_throttles()) {
    controllers.insert("io");
  }
  if (!controllers.empty()) {
    enable_controllers(including_helpers(paths_).unified, std::move(controllers));
  }
}

void Cgroup::request_freeze() {
  require_cgroups(paths_, "pausing");
  if (!events_) {
    events_ = open_file(directory_, "cgroup.events", O_RDONLY);
  }
  write_setting(directory_, "cgroup.freeze", "1");
}

bool Cgroup::frozen() const {
  return has_event(events_, "frozen");
}

void Cgroup::thaw() const {
  cgroup::thaw(paths_);
}

void join_legacy(const Paths& paths) {
  for (const std::string& directory : paths.legacy()) {
    // Unlike cgroup.procs, this takes no host-wide lock, which would cost milliseconds.
    write_setting(current_directory, directory + "/tasks", "0");
  }
}

void freeze(const Paths& paths) {
  require_cgroups(paths, "pausing");
  const Fd directory = open_directory(current_directory, paths.unified);
  write_setting(directory, "cgroup.freeze", "1");
  if (!await_event(directory, "frozen", true)) {
    thaw(paths);
    fail(ErrorCode::timed_out, "a process is stuck in the kernel and cannot be paused; try again");
  }
}

void thaw(const Paths& paths) {
  require_cgroups(paths, "pausing");
  write_setting(current_directory, paths.unified + "/cgroup.freeze", "0");
}

std::vector<pid_t> list_processes(const Paths& paths) {
  std::vector<pid_t> pids;
  collect_processes(current_directory, paths.unified, pids);
  return pids;
}

void destroy(const Paths& paths, const std::vector<std::string>& kept) {
  if (has_room_for_helpers(paths)) {
    return destroy(including_helpers(paths), kept);
  }
  const auto is_kept = [&](const std::string& path) { return std::ranges::count(kept, path) > 0; };
  const auto must_remove = [&](const std::string& directory) {
    if (!is_kept(directory) && !remove_cgroup(current_directory, directory)) {
      fail(ErrorCode::failed, "a process in the cgroup {} has not ended; try again later",
           quote(directory));
    }
  };
  const auto is_occupied = [&] {
    return is_kept(paths.unified) ? !list_processes(paths).empty()
                                  : !remove_cgroup(current_directory, paths.unified);
  };
  if (!paths.unified.empty() && is_occupied()) {
    try {
      const Fd directory = open_directory(current_directory, paths.unified);
      write_setting(directory, "cgroup.kill", "1");
      await_event(directory, "populated", false);
    } catch (const Error& error) {
      // systemd removes a scope's cgroups as soon as they are empty.
      if (error.error_number() != ENOENT && error.error_number() != ENODEV) {
        throw;
      }
    }
    must_remove(paths.unified);
  }
  std::ranges::for_each(paths.legacy(), must_remove);
}

}  // namespace hutch::cgroup
