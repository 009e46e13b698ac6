#include "runtime/sandbox/store.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "images/digest.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/sandbox/agent_session.hpp"
#include "runtime/sandbox/disk_limit.hpp"
#include "runtime/sandbox/handle.hpp"

// A sandbox exists exactly while its directory has a record. Its creator locks the directory, takes
// the name and writes the record, and its remover undoes those in the opposite order.
namespace hutch::sandbox {

struct Store::Directories {
  explicit Directories(const std::string& root)
      : top(StoreDirectory::open(root)),
        sandboxes(ensure_directory(top.fd(), "sandboxes", 0700)),
        sessions(ensure_directory(top.fd(), "sessions", 0700)) {}

  StoreDirectory top;
  Fd sandboxes;
  /// A link for each session, named by the digest of its id. Its text is the container id.
  Fd sessions;
};

namespace {

std::string link_of(const std::string& name) {
  return images::Digest::of(name).hex();
}

std::optional<std::string> try_read_link(BorrowedFd directory, const std::string& name) {
  try {
    return read_link(directory, name);
  } catch (const Error& error) {
    if (error.error_number() == ENOENT) {
      return std::nullopt;
    }
    throw;
  }
}

}  // namespace

Store::Store(const std::string& root) : open_(std::make_shared<Directories>(root)) {}

const StoreDirectory& Store::directory() const {
  return open_->top;
}

Handle Store::find(const std::string& text) const {
  if (auto handle = try_find_session(text)) {
    return std::move(*handle);
  }
  std::vector<std::string> matches;
  if (!text.empty() && is_lower_hex(text)) {
    matches = text.size() == id_length ? std::vector{text} : ids();
    std::erase_if(matches, [&](const std::string& id) { return !id.starts_with(text); });
  }
  if (matches.size() > 1) {
    fail(ErrorCode::invalid_argument, "the prefix {} is ambiguous; give more of the id",
         quote(text));
  }
  if (auto handle = matches.empty() ? std::nullopt : try_load(matches.front())) {
    return std::move(*handle);
  }
  fail(ErrorCode::not_found, "there is no sandbox {}; see 'hutch ps -a'", quote(text));
}

std::optional<Handle> Store::try_find_session(const std::string& name) const {
  const std::string link = link_of(name);
  const auto id = try_read_link(open_->sessions, link);
  auto handle = id ? try_load(*id) : std::nullopt;
  if (id && !handle) {
    release_name(link, *id);
  }
  return handle;
}

bool Store::has_session(const std::string& name) const {
  return try_status_of(open_->sessions, link_of(name)).has_value();
}

std::vector<Handle> Store::list() const {
  std::vector<Handle> handles;
  for (const std::string& id : ids()) {
    if (auto handle = try_load(id)) {
      handles.push_back(std::move(*handle));
    }
  }
  std::ranges::sort(handles, std::greater(),
                    [](const Handle& one) { return one.record().created; });
  return handles;
}

images::ImageUsers Store::image_users() const {
  // This takes no sandbox's lock, whose holder may be waiting for the images'.
  return [store = *this] {
    std::map<std::string, std::string> users;
    for (const std::string& id : store.ids()) {
      const auto directory = store.try_open(id);
      if (const auto record = directory ? directory->try_read_record() : std::nullopt) {
        record->require_whole();  // It may be using any image.
        users.emplace(record->image_id, record->name);
      }
    }
    return users;
  };
}

std::optional<Directory> Store::try_open(const std::string& id) const {
  Fd directory = try_open_file(open_->sandboxes, id, O_RDONLY | O_DIRECTORY);
  if (!directory) {
    return std::nullopt;
  }
  return Directory(std::move(directory), fmt::format("{}/sandboxes/{}", open_->top.path(), id));
}

std::optional<Store::Created> Store::try_create(const Record& record) const {
  std::optional<FileLock> unseen = FileLock::acquire(open_->sandboxes, FileLock::Mode::shared);
  check(::mkdirat(open_->sandboxes.get(), record.id.c_str(), 0700), "create a directory in {}",
        quote(open_->top.path()));
  Directory directory = try_open(record.id).value();
  FileLock lock = directory.lock();
  unseen.reset();

  try {
    if (::symlinkat(record.id.c_str(), open_->sessions.get(), link_of(record.name).c_str()) < 0) {
      if (errno != EEXIST) {
        fail_errno("record the name {}", quote(record.name));
      }
      remove_tree(open_->sandboxes, record.id);
      return std::nullopt;
    }
    directory.write_record(record);
    if (!record.settings.auto_remove) {
      check(::fsync(open_->sandboxes.get()), "sync the store");
      check(::fsync(open_->sessions.get()), "sync the store");
    }
  } catch (const std::exception&) {
    erase(directory, record);
    throw;
  }
  return Created{std::move(directory), std::move(lock)};
}

void Store::erase(const Directory& directory, const Record& record) const {
  cgroup::destroy(record.cgroups);
  lift_disk_limit(directory, record);
  if (record.unfinished || record.settings.session.ephemeral) {
    discard_own_workspace(*this, record);
  }
  directory.remove_record();
  release_name(link_of(record.name), record.id);
  remove_tree(open_->sandboxes, record.id);
}

std::optional<Handle> Store::try_load(const std::string& id) const {
  const auto directory = try_open(id);
  if (!directory) {
    return std::nullopt;
  }
  if (auto record = directory->try_read_record()) {
    return Handle(*this, std::move(*record));
  }
  // A creator that is still alive has locked the directory by the time that we get this lock.
  (void)FileLock::acquire(open_->sandboxes, FileLock::Mode::exclusive);
  const FileLock lock = directory->lock();
  if (auto record = directory->try_read_record()) {
    return Handle(*this, std::move(*record));
  }
  if (try_open(id)) {
    for (const std::string& link : list_directory(open_->sessions)) {
      release_name(link, id);
    }
    try {
      remove_tree(open_->sandboxes, id);
    } catch (const Error&) {
      // Its remover was told why. It must not spoil every listing of the others.
    }
  }
  return std::nullopt;
}

std::vector<std::string> Store::ids() const {
  std::vector<std::string> names = list_directory(open_->sandboxes);
  std::erase_if(names, [](auto& name) { return name.size() != id_length || !is_lower_hex(name); });
  return names;
}

void Store::release_name(const std::string& link, const std::string& id) const {
  // Without the lock, the link could pass to another sandbox between the look and the removal.
  const FileLock lock = FileLock::acquire(open_->sessions, FileLock::Mode::exclusive);
  if (try_read_link(open_->sessions, link) == id) {
    remove_file(open_->sessions, link);
  }
}

}  // namespace hutch::sandbox
