#include "runtime/cgroup/cgroup.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/controllers.hpp"
#include "runtime/cgroup/limits.hpp"
#include "runtime/cgroup/usage.hpp"

namespace hutch::cgroup {
namespace {

/// Only a process that is stuck in the kernel takes this long to stop or die.
constexpr std::chrono::seconds patience{10};

bool has_event(BorrowedFd events, std::string_view key) {
  std::array<char, 256> buffer;
  const ssize_t size =
      check(::pread(events.get(), buffer.data(), buffer.size(), 0), "read cgroup.events");
  return find_counter({buffer.data(), static_cast<std::size_t>(size)}, key) == 1;
}

bool await_event(BorrowedFd directory, std::string_view key, bool wanted) {
  const Fd events = open_file(directory, "cgroup.events", O_RDONLY);
  while (has_event(events, key) != wanted) {
    if (!wait_for(events, POLLPRI, patience)) {
      return false;
    }
  }
  return true;
}

void make_cgroup(BorrowedFd parent, const std::string& path) {
  check(::mkdirat(parent.get(), path.c_str(), 0755), "create the cgroup {}", quote(path));
}

/// False if a process is still in it or below it.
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
  for (const std::string& name : list_directory(directory)) {
    if (const auto status = try_status_of(directory, name); status && S_ISDIR(status->st_mode)) {
      remove_cgroup(directory, name);
    }
  }
  return removed();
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
    if (!paths_.unified.empty()) {
      hand_down_controllers(split_path(paths_.unified).parent);
      make_cgroup(current_directory, paths_.unified);
      directory_ = open_directory(current_directory, paths_.unified);
    }
    for (const std::string& directory : paths_.legacy()) {
      make_cgroup(current_directory, directory);
    }
    write_limits(paths_, limits_);
  } catch (const Error&) {
    destroy(paths_);
    throw;
  }
}

Cgroup::~Cgroup() {
  // By name is quicker than the search that `destroy` would make.
  for (const auto& leaf : leaves_) {
    ::unlinkat(directory_.get(), leaf->name().c_str(), AT_REMOVEDIR);
  }
  try {
    destroy(paths_);
  } catch (const std::exception&) {
    // The paths are on record, so whoever removes the sandbox tries again and reports it.
  }
}

void Cgroup::join_legacy() const {
  for (const std::string& directory : paths_.legacy()) {
    // Unlike cgroup.procs, this takes no host-wide lock, which would cost milliseconds.
    write_setting(current_directory, directory + "/tasks", "0");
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
    hand_down_controllers(paths_.unified);
  }
  const unsigned number = leaves_made_++;
  auto leaf =
      std::make_shared<Leaf>(directory_, number == 0 ? "main" : fmt::format("exec-{}", number));
  repeat_limits(paths_, leaf->name(), limits_);
  return leaves_.emplace_back(std::move(leaf));
}

void Cgroup::set_limits(const spec::Limits& limits) {
  try {
    write_limits_everywhere(limits);
  } catch (const Error&) {
    write_limits_everywhere(limits_);
    throw;
  }
  limits_ = limits;
}

void Cgroup::write_limits_everywhere(const spec::Limits& limits) const {
  write_limits(paths_, limits);
  for (const auto& leaf : leaves_) {
    repeat_limits(paths_, leaf->name(), limits);
  }
}

void Cgroup::freeze() const {
  require_cgroups(paths_, "pausing");
  write_setting(directory_, "cgroup.freeze", "1");
  if (!await_event(directory_, "frozen", true)) {
    thaw();
    fail(ErrorCode::timed_out, "a process is stuck in the kernel and cannot be paused; try again");
  }
}

void Cgroup::thaw() const {
  write_setting(directory_, "cgroup.freeze", "0");
}

void destroy(const Paths& paths) {
  const auto must_remove = [](const std::string& directory) {
    if (!remove_cgroup(current_directory, directory)) {
      fail(ErrorCode::failed, "a process in the cgroup {} has not ended; try again later",
           quote(directory));
    }
  };
  if (!paths.unified.empty() && !remove_cgroup(current_directory, paths.unified)) {
    const Fd directory = open_directory(current_directory, paths.unified);
    write_setting(directory, "cgroup.kill", "1");
    await_event(directory, "populated", false);
    must_remove(paths.unified);
  }
  std::ranges::for_each(paths.legacy(), must_remove);
}

}  // namespace hutch::cgroup
