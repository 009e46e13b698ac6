#include "runtime/container/process_tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pidfd.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/helpers.hpp"
#include "runtime/cgroup/usage.hpp"
#include "runtime/container/proc_files.hpp"

namespace hutch::container {
namespace {

bool is_in_namespace(BorrowedFd process, ino_t wanted) {
  struct stat status {};
  if (::fstatat(process.get(), "ns/cgroup", &status, 0) == 0 || errno != ENOENT) {
    return status.st_ino == wanted;
  }
  // Its first thread has ended, and others may live on.
  try {
    const Fd threads = open_directory(process, "task");
    return std::ranges::any_of(list_directory(threads), [&](const std::string& thread) {
      return ::fstatat(threads.get(), (thread + "/ns/cgroup").c_str(), &status, 0) == 0 &&
             status.st_ino == wanted;
    });
  } catch (const Error&) {
    return false;
  }
}

Fd try_open_process(pid_t pid) {
  return Fd(::open(fmt::format("/proc/{}", pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

ProcessTree::ProcessTree(cgroup::Cgroup& cgroup)
    : leaf_(cgroup.take_leaf()), paths_(cgroup.paths_of(leaf_.get())) {
  if (leaf_) {
    const std::string top = cgroup::including_helpers(cgroup.paths()).unified;
    leaf_suffix_ = paths_.unified.substr(top.rfind('/'));
  }
}

void ProcessTree::set_first_process(pid_t pid) {
  started_ = std::chrono::steady_clock::now();
  if (!leaf_) {
    namespace_ = open_file(current_directory, fmt::format("/proc/{}/ns/cgroup", pid), O_RDONLY);
    namespace_number_ = status_of(namespace_).st_ino;
  }
}

std::chrono::steady_clock::duration ProcessTree::age() const {
  return std::chrono::steady_clock::now() - started_;
}

void ProcessTree::for_each_member(const Visitor& visit) const {
  leaf_ ? for_each_in_leaf(visit) : for_each_in_namespace(visit);
}

bool ProcessTree::empty() const {
  if (leaf_) {
    return !leaf_->populated();
  }
  bool found_any = false;
  for_each_in_namespace([&](pid_t /*pid*/, BorrowedFd /*process*/) { found_any = true; });
  return !found_any;
}

std::int64_t ProcessTree::count_oom_kills() const {
  return cgroup::count_oom_kills(paths_);
}

void ProcessTree::signal(int number, pid_t group) const {
  // The group is signalled last and in one call, so the processes that its members start in
  // response are not signalled.
  for_each_member([&](pid_t pid, BorrowedFd process) {
    if (::getpgid(pid) != group) {
      send_signal(process, number);
    }
  });
  if (group != 0) {
    ::kill(-group, number);
  }
}

void ProcessTree::kill() {
  if (leaf_) {
    leaf_->kill();
  } else if (namespace_) {
    kill_by_namespace();
  }
}

bool ProcessTree::ended() {
  return leaf_ ? !leaf_->populated() : !kill_by_namespace();
}

EventLoop::Watch ProcessTree::watch(EventLoop& loop, EventLoop::Callback callback) const {
  return leaf_ ? loop.when_changed(leaf_->events(), std::move(callback))
               : loop.after(std::chrono::milliseconds(2), std::move(callback));
}

void ProcessTree::for_each_in_leaf(const Visitor& visit) const {
  for (const pid_t pid : cgroup::list_processes(paths_)) {
    // The pid may have been reused since it was listed.
    const Fd process = try_open_process(pid);
    const std::string cgroups = process ? read_proc_file(process, "cgroup") : "";
    if (cgroups.find(leaf_suffix_ + "\n") != std::string::npos ||
        cgroups.find(leaf_suffix_ + "/") != std::string::npos) {
      visit(pid, process);
    }
  }
}

void ProcessTree::for_each_in_namespace(const Visitor& visit) const {
  const Fd processes = open_directory(current_directory, "/proc");
  std::set<pid_t> seen;
  // A member may fork and exit before we look at it, so go on until a listing has nothing new.
  for (std::size_t known = 1, rounds_left = 64; known != seen.size() && rounds_left > 0;
       --rounds_left) {
    known = seen.size();
    std::vector<std::string> names = list_directory(processes);
    std::ranges::reverse(names);  // The newest are the likeliest to exit soon.
    for (const std::string& name : names) {
      const auto pid = parse_integer<pid_t>(name);
      const Fd process = pid && seen.insert(*pid).second ? try_open_process(*pid) : Fd();
      if (process && is_in_namespace(process, namespace_number_)) {
        visit(*pid, process);
      }
    }
  }
}

bool ProcessTree::kill_by_namespace() const {
  bool found_any = false;
  for_each_in_namespace([&](pid_t /*pid*/, BorrowedFd process) {
    send_signal(process, SIGKILL);
    found_any = true;
  });
  return found_any;
}

}  // namespace hutch::container
