#include "tests/integration/support/leftovers.hpp"

#include <net/if.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <memory>

#include "base/error.hpp"
#include "base/io.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

namespace fs = std::filesystem;
using Findings = std::set<std::string>;

/// Other programs change these trees meanwhile, so an entry that has gone is no error.
template <class Visit>
void for_each_entry(const fs::path& directory, const Visit& visit) {
  std::error_code gone;
  for (fs::directory_iterator entry(directory, gone), end; entry != end; entry.increment(gone)) {
    visit(entry->path(), !entry->is_symlink(gone) && entry->is_directory(gone));
  }
}

/// Helpers inherit the test's own network namespace. What runs inside a sandbox keeps its cgroup
/// from being removed, and shows up that way.
void find_processes(Findings& found) {
  const fs::path ours = fs::read_symlink("/proc/self/ns/net");
  for_each_entry("/proc", [&](const fs::path& process, bool is_directory) {
    std::error_code gone;
    if (is_directory && fs::read_symlink(process / "ns/net", gone) == ours) {
      std::string name;
      std::getline(std::ifstream(process / "comm"), name);
      found.insert(fmt::format("process {} {}", process.filename().string(), name));
    }
  });
}

void find_cgroups(const fs::path& parent, const Findings& ids, Findings& found) {
  for_each_entry(parent, [&](const fs::path& cgroup, bool is_directory) {
    if (!is_directory) {
      return;
    }
    if (std::ranges::any_of(ids, [&](auto& id) { return cgroup.filename() == "hutch-" + id; })) {
      found.insert("cgroup " + cgroup.string());
    }
    find_cgroups(cgroup, ids, found);
  });
}

void find_mounts(Findings& found) {
  std::ifstream table("/proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    found.insert("mount " + line);
  }
}

void find_links(Findings& found) {
  const std::unique_ptr<struct if_nameindex, void (*)(struct if_nameindex*)> links(
      ::if_nameindex(), ::if_freenameindex);
  if (!links) {
    fail_errno("list the network links");
  }
  for (const auto* link = links.get(); link->if_name != nullptr; ++link) {
    found.insert(fmt::format("link {} {}", link->if_index, link->if_name));
  }
}

void find_files(const fs::path& directory, Findings& found) {
  for_each_entry(directory, [&](const fs::path& file, bool is_directory) {
    // A store's journal is renamed when it is full, and the next event begins another.
    if (file.filename() != "events" && file.filename() != "events.1") {
      found.insert("file " + file.string());
    }
    if (is_directory) {
      find_files(file, found);
    }
  });
}

}  // namespace

Leftovers::Leftovers(std::string root)
    : root_(std::move(root)), watch_(check(::inotify_init1(IN_CLOEXEC), "start inotify")) {
  check(::inotify_add_watch(watch_.get(), (root_ + "/sandboxes").c_str(), IN_CREATE | IN_MOVED_TO),
        "watch the sandboxes of {}", quote(root_));
  before_ = survey();
}

void Leftovers::collect_ids() {
  alignas(inotify_event) std::array<char, 4096> events;
  while (wait_for(watch_, POLLIN, std::chrono::milliseconds(0))) {
    const std::size_t size = read_some(watch_, events);
    for (std::size_t offset = 0; offset < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(&events[offset]);
      if (event->len > 0) {
        ids_.insert(event->name);
      }
      offset += sizeof(inotify_event) + event->len;
    }
  }
}

Findings Leftovers::survey() {
  collect_ids();
  Findings found;
  find_processes(found);
  find_cgroups("/sys/fs/cgroup", ids_, found);
  find_mounts(found);
  find_links(found);
  find_files(root_, found);
  return found;
}

Words Leftovers::now() {
  Words added;
  std::ranges::set_difference(survey(), before_, std::back_inserter(added));
  return added;
}

Words Leftovers::in_the_end() {
  return eventually([this] { return now().empty(); }) ? Words() : now();
}

}  // namespace hutch::test
