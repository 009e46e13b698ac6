#include "runtime/copy/watcher.hpp"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/copy/builder.hpp"

namespace hutch::copy {
namespace {

// The sandbox chooses how many directories there are, and the memory for them is the host's.
constexpr std::size_t most_watched_directories = 50'000;
constexpr std::size_t most_watched_bytes = 16 << 20;
constexpr std::size_t largest_batch = 256;
constexpr int most_links = 40;

constexpr std::uint32_t appears = IN_CREATE | IN_MOVED_TO;
constexpr std::uint32_t disappears = IN_DELETE | IN_MOVED_FROM;
constexpr std::uint32_t changes = IN_MODIFY | IN_ATTRIB;
constexpr std::uint32_t goes_itself = IN_DELETE_SELF | IN_MOVE_SELF;

/// Drops what does not change the meaning of an absolute path. The root becomes empty.
std::string tidy_prefix(std::string_view path) {
  std::string tidy;
  for (const std::string_view name : split(path, '/')) {
    if (!name.empty() && name != ".") {
      tidy.append("/").append(name);
    }
  }
  return tidy;
}

/// The kernel changes these without events, and parts of them are closed to us.
bool is_proc_or_sys(BorrowedFd directory) {
  struct statfs status {};
  return ::fstatfs(directory.get(), &status) == 0 &&
         (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC);
}

/// Turns inotify's events into `Changes`. A directory's path here is relative to the top, and
/// starts with a slash unless it is empty. No directory is kept open, since inotify would then not
/// report its deletion.
class Watcher {
 public:
  Watcher(const Side& side, const Watch& request, const Channel& client)
      : side_(side), client_(client), top_(tidy_prefix(request.path)) {
    if (S_ISDIR(status_of(side.open(request.path, O_PATH)).st_mode)) {
      is_recursive_ = request.recursive;
    } else {
      // Editors save a file by replacing it, so only its directory sees every change.
      PathParts parts = split_path(top_);
      top_ = tidy_prefix(parts.parent);
      only_name_ = std::move(parts.name);
    }
    start();
  }

  void run() {
    client_.send(Changes{});
    std::string buffer(64 << 10, '\0');
    while (!has_ended_) {
      std::array requests = {pollfd{inotify_.get(), POLLIN}, pollfd{client_.fd().get(), POLLIN}};
      wait_for_any(requests);
      if (requests[1].revents != 0) {
        return;
      }
      std::string_view rest(buffer.data(), read_some(inotify_, buffer));
      while (!rest.empty() && !has_ended_) {
        inotify_event event;
        std::memcpy(&event, rest.data(), sizeof event);
        const std::string_view padded = rest.substr(sizeof event, event.len);
        rest.remove_prefix(sizeof event + event.len);
        if ((event.mask & IN_Q_OVERFLOW) != 0) {
          start_again();
          break;
        }
        handle(event, std::string(cut(padded, '\0').before));
      }
      flush();
    }
  }

 private:
  void start() {
    inotify_ = Fd(::inotify_init1(IN_CLOEXEC));
    if (!inotify_) {
      const Error error = system_error(errno, "start a watch");
      throw with_advice(error, "end another, or raise fs.inotify.max_user_instances");
    }
    directories_.clear();
    bytes_ = 0;
    sources_.clear();
    add_tree("", false);
    has_ended_ = directories_.empty();
    if (!only_name_.empty()) {
      follow_file();
    }
  }

  /// The lost events may have been about directories, so all are looked up again.
  void start_again() {
    start();
    report({FileEvent::Kind::overflow, shown(""), true});
  }

  void handle(const inotify_event& event, const std::string& name) {
    if (sources_.contains({event.wd, name})) {
      // A client may change the new target as soon as it hears of a new link.
      if ((event.mask & (appears | disappears)) != 0) {
        follow_file();
      }
      return handle_entry(event.mask, "/" + only_name_);
    }
    const auto directory = directories_.find(event.wd);
    if (directory == directories_.end()) {
      return;
    }
    if ((event.mask & (goes_itself | IN_IGNORED)) != 0 && directory->second.empty()) {
      return end();
    }
    if ((event.mask & IN_IGNORED) != 0) {
      bytes_ -= directory->second.size();
      directories_.erase(directory);
    } else if (only_name_.empty() && is_reported(name)) {
      handle_entry(event.mask, directory->second + "/" + name);
    }
  }

  void handle_entry(std::uint32_t mask, const std::string& path) {
    const bool is_directory = (mask & IN_ISDIR) != 0;
    if ((mask & appears) != 0) {
      report({FileEvent::Kind::created, shown(path), is_directory});
      if (is_directory && is_recursive_) {
        add_tree(path, true);
      }
    } else if ((mask & disappears) != 0) {
      report({FileEvent::Kind::removed, shown(path), is_directory});
      if (is_directory && (mask & IN_MOVED_FROM) != 0) {
        forget_tree(path);
      }
    } else if ((mask & changes) != 0) {
      report({FileEvent::Kind::modified, shown(path), is_directory});
    }
  }

  void end() {
    if (!std::exchange(has_ended_, true) && only_name_.empty()) {
      report({FileEvent::Kind::removed, shown(""), true});
    }
  }

  /// What a new directory got before its watch began has had no event, so `is_new` reports it.
  void add_tree(const std::string& start, bool is_new) {
    const Fd top = side_.try_find(shown(""));
    if (!top) {
      return end();
    }
    std::vector<std::string> left = {start};
    std::size_t bytes_left = start.size();
    while (!left.empty()) {
      const std::string path = std::move(left.back());
      left.pop_back();
      bytes_left -= path.size();
      const Fd directory = try_add(top, path);
      if (!directory || !is_recursive_ || is_proc_or_sys(directory)) {
        continue;
      }
      for_each_name(directory, [&](std::string_view view) {
        const std::string name(view);
        const auto status = is_reported(name) ? try_status_of(directory, name) : std::nullopt;
        const std::string below = std::string(path).append("/").append(name);
        if (status && is_new) {
          report({FileEvent::Kind::created, shown(below), S_ISDIR(status->st_mode)});
        }
        if (status && S_ISDIR(status->st_mode)) {
          left.push_back(below);
          bytes_left += below.size();
          check_room(left.size(), bytes_left);
        }
      });
    }
  }

  /// Returns an empty descriptor if no directory is there any more.
  Fd try_add(BorrowedFd top, const std::string& path) {
    Fd directory = open_resolving(top, "." + path, O_PATH | O_DIRECTORY, 0,
                                  RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    if (!directory && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) {
      return {};
    }
    check(directory.get(), "watch {}", quote(shown(path)));
    // A bind mount can show a directory twice, and the first path then stands.
    if (directories_.try_emplace(add_watch(directory, ".", shown(path)), path).second) {
      bytes_ += path.size();
      check_room(0, 0);
    }
    return directory;
  }

  /// Returns inotify's number for `name` in `directory`. Errors call it `path`.
  int add_watch(BorrowedFd directory, const std::string& name, const std::string& path) {
    // inotify takes only a path, and the sandbox's /proc has no entry for our descriptors.
    check(::fchdir(directory.get()), "watch {}", quote(path));
    constexpr std::uint32_t mask =
        appears | disappears | changes | goes_itself | IN_EXCL_UNLINK | IN_DONT_FOLLOW;
    const int number = ::inotify_add_watch(inotify_.get(), name.c_str(), mask);
    if (number < 0 && errno == ENOSPC) {
      fail(ErrorCode::failed, "there are too many watches; raise fs.inotify.max_user_watches");
    }
    check(number, "watch {}", quote(path));
    check(::chdir("/"), "leave {}", quote(path));
    return number;
  }

  /// The one file may be a link or a mount, and its own directory then sees no write to it.
  void follow_file() {
    std::set<int> unused;
    for (const auto& source : std::exchange(sources_, {})) {
      unused.insert(source.first);
    }
    std::optional<std::string> path = shown("/" + only_name_);
    for (int links = 0; path && links <= most_links; ++links) {
      path = add_source(*path);
    }
    for (const auto& source : sources_) {
      unused.erase(source.first);
    }
    for (const int number : unused) {
      if (!directories_.contains(number)) {
        ::inotify_rm_watch(inotify_.get(), number);
      }
    }
  }

  /// Returns where `path` leads, if it is a link.
  std::optional<std::string> add_source(const std::string& path) {
    const PathParts parts = split_path(path);
    const Fd directory = side_.try_find(parts.parent);
    if (!directory || !S_ISDIR(status_of(directory).st_mode)) {
      return std::nullopt;
    }
    sources_.emplace(add_watch(directory, ".", path), parts.name);
    const Fd file = try_open_file(directory, parts.name, O_PATH | O_NOFOLLOW);
    const mode_t mode = file ? status_of(file).st_mode : 0;
    if (S_ISLNK(mode)) {
      const std::string target = read_link(file, "");
      return target.starts_with('/') ? target : parts.parent + "/" + target;
    }
    if (S_ISREG(mode) && mount_id_of(file) != mount_id_of(directory)) {
      sources_.emplace(add_watch(directory, parts.name, path), "");
    }
    return std::nullopt;
  }

  void forget_tree(const std::string& path) {
    const std::string prefix = path + "/";
    std::erase_if(directories_, [&](const auto& entry) {
      const bool is_inside = entry.second == path || entry.second.starts_with(prefix);
      if (is_inside) {
        ::inotify_rm_watch(inotify_.get(), entry.first);
        bytes_ -= entry.second.size();
      }
      return is_inside;
    });
  }

  void check_room(std::size_t directories, std::size_t bytes) const {
    if (directories_.size() + directories > most_watched_directories ||
        bytes_ + bytes > most_watched_bytes) {
      fail(ErrorCode::invalid_argument, "{} has too many directories to watch; choose a part of it",
           quote(shown("")));
    }
  }

  static bool is_reported(const std::string& name) {
    return !name.empty() && !is_temporary_name(name);
  }

  [[nodiscard]] std::string shown(const std::string& path) const {
    return top_.empty() && path.empty() ? "/" : top_ + path;
  }

  void report(FileEvent event) {
    if (batch_.events.empty() || batch_.events.back() != event) {
      batch_.events.push_back(std::move(event));
    }
    if (batch_.events.size() == largest_batch) {
      flush();
    }
  }

  /// A slow client makes this wait, and the kernel's queue then overflows.
  void flush() {
    if (!batch_.events.empty()) {
      client_.send(std::exchange(batch_, {}));
    }
  }

  const Side& side_;
  const Channel& client_;
  std::string top_;
  /// Set if one file is watched.
  std::string only_name_;
  /// The numbers and names of the events that are about that file.
  std::set<std::pair<int, std::string>> sources_;
  bool is_recursive_ = false;
  bool has_ended_ = false;
  Fd inotify_;
  /// By inotify's numbers.
  std::map<int, std::string> directories_;
  /// The size of those paths.
  std::size_t bytes_ = 0;
  Changes batch_;
};

}  // namespace

void watch(const Side& side, const Watch& request, const Channel& client) {
  Watcher(side, request, client).run();
}

}  // namespace hutch::copy
