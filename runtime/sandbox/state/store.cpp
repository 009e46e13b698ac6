#include "runtime/sandbox/state/store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/parallel.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "images/digest.hpp"
#include "runtime/cgroup/cgroup.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/disk_limit.hpp"
#include "runtime/sandbox/state/journal.hpp"
#include "runtime/sandbox/state/volumes.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/layers.hpp"

// To create a sandbox, a process locks its directory, takes the name and writes the record. To
// remove one, it renames the directory, releases the name and deletes the files.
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

constexpr std::string_view removed_suffix = ".removed";

bool is_id(std::string_view name) {
  return name.size() == id_length && is_lower_hex(name);
}

std::string removed_name(const std::string& id) {
  return id + std::string(removed_suffix);
}

/// Marks the directory as being deleted, until the result is closed. The mark is a read lock of
/// fcntl(2), so a holder of the directory's flock(2) cannot delay it.
Fd mark_as_being_deleted(BorrowedFd directory) {
  Fd own = open_directory(directory, ".");
  struct flock range {};
  range.l_type = F_RDLCK;
  check(::fcntl(own.get(), F_OFD_SETLK, &range), "lock a directory of the store");
  return own;
}

bool is_being_deleted(BorrowedFd directory) {
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_len = 1;
  check(::fcntl(directory.get(), F_OFD_GETLK, &range), "examine a directory of the store");
  return range.l_type != F_UNLCK;
}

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

/// Without the lock, another sandbox could take the link between the check and the removal. If the
/// lock's holder is suspended, the link stays, and the next lookup of that name removes it.
void remove_link(BorrowedFd sessions, const std::string& link, const std::string& id,
                 FileLock::Mode mode = FileLock::Mode::exclusive) {
  const auto is_ours = [&] { return try_read_link(sessions, link) == id; };
  if (const auto lock = try_acquire_within(sessions, mode, short_lock_timeout, is_ours);
      lock && is_ours()) {
    remove_file(sessions, link);
  }
}

}  // namespace

Store::Store(const std::string& root) : open_(std::make_shared<Directories>(root)) {}

const StoreDirectory& Store::directory() const {
  return open_->top;
}

std::optional<Record> Store::try_find(const std::string& text) const {
  if (auto record = try_find_session(text)) {
    return record;
  }
  std::vector<std::string> matches;
  // A shorter text might be the name of a removed session, so it is not taken for a prefix.
  if (text.size() >= short_id_length && is_lower_hex(text)) {
    matches = text.size() == id_length ? std::vector{text} : ids();
    std::erase_if(matches, [&](const std::string& id) { return !id.starts_with(text); });
  }
  if (matches.size() > 1) {
    fail(ErrorCode::invalid_argument, "the prefix {} is ambiguous; give more of the id",
         quote(text));
  }
  return matches.empty() ? std::nullopt : try_load(matches.front());
}

std::optional<Record> Store::try_find_session(const std::string& name) const {
  const std::string link = link_of(name);
  const auto id = try_read_link(open_->sessions, link);
  auto record = id ? try_load(*id) : std::nullopt;
  if (id && !record && !try_open(*id)) {
    remove_link(open_->sessions, link, *id);
  }
  if (record && !record->damaged && record->name != name) {
    // A rename has taken or left this name. If the lock is free, that rename is over or was killed.
    const auto directory = try_open(*id);
    if (const auto lock = directory ? FileLock::try_acquire(directory->fd(), FileLock::Mode::shared)
                                    : std::nullopt) {
      release_unused_name(*directory, *id, name);
    }
    return std::nullopt;
  }
  return record;
}

bool Store::has_session(const std::string& name) const {
  return try_status_of(open_->sessions, link_of(name)).has_value();
}

std::vector<Record> Store::list() const {
  const std::vector<std::string> all = tidy_ids();
  std::vector<std::optional<Record>> found(all.size());
  for_each_in_parallel(all.size(), [&](std::size_t index) {
    if (const auto directory = try_open(all[index])) {
      found[index] = directory->try_read_record();
    }
  });
  std::vector<Record*> order;
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (found[index] || (found[index] = try_load(all[index]))) {
      order.push_back(&*found[index]);
    }
  }
  std::ranges::sort(order, std::greater(), &Record::created);
  std::vector<Record> records;
  records.reserve(order.size());
  for (Record* record : order) {
    records.push_back(std::move(*record));
  }
  return records;
}

std::vector<std::string> Store::tidy_ids() const {
  std::vector<std::string> names = list_directory(open_->sandboxes);
  for (const std::string& name : names) {
    if (name.ends_with(removed_suffix)) {
      finish_removal(name);
    }
  }
  std::erase_if(names, [](const std::string& name) { return !is_id(name); });
  return names;
}

std::vector<Record> Store::read_records() const {
  std::vector<Record> records;
  for (const std::string& id : ids()) {
    const auto directory = try_open(id);
    if (auto record = directory ? directory->try_read_record() : std::nullopt) {
      records.push_back(std::move(*record));
    }
  }
  return records;
}

images::ImageUsers Store::image_users() const {
  return [store = *this] {
    std::map<std::string, std::string> users;
    for (const Record& record : store.read_records()) {
      if (record.image_id.empty()) {
        record.require_intact();  // It may be using any image.
      }
      users.emplace(record.image_id, record.damaged ? record.id : record.name);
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

Directory Store::open(const std::string& id) const {
  auto directory = try_open(id);
  if (!directory) {
    fail(ErrorCode::not_found, "the sandbox {} has been removed", id);
  }
  return std::move(*directory);
}

std::optional<Store::Created> Store::try_create(const Record& record, Status status) const {
  std::optional<FileLock> parent_lock = FileLock::acquire(open_->sandboxes, FileLock::Mode::shared);
  check(::mkdirat(open_->sandboxes.get(), record.id.c_str(), 0700), "create a directory in {}",
        quote(open_->top.path()));
  Directory directory = open(record.id);
  FileLock lock = FileLock::acquire(directory.fd(), FileLock::Mode::exclusive);
  parent_lock.reset();

  try {
    if (::symlinkat(record.id.c_str(), open_->sessions.get(), link_of(record.name).c_str()) < 0) {
      if (errno != EEXIST) {
        fail_errno("record the name {}", quote(record.name));
      }
      remove_tree(open_->sandboxes, record.id);
      return std::nullopt;
    }
    directory.write_summary(record);
    if (status == Status::created) {
      directory.mark_created();
    }
    directory.write_record(record);
    if (!record.settings.auto_remove) {
      check(::fsync(open_->sandboxes.get()), "sync the store");
      check(::fsync(open_->sessions.get()), "sync the store");
    }
  } catch (const std::exception&) {
    erase(directory, record).delete_files();
    throw;
  }
  record_event(open_->top, record, "create");
  return Created{std::move(directory), std::move(lock)};
}

void Store::rename(const Directory& directory, const Record& record, const std::string& name,
                   const std::function<void()>& write_record) const {
  if (::symlinkat(record.id.c_str(), open_->sessions.get(), link_of(name).c_str()) < 0) {
    if (errno != EEXIST) {
      fail_errno("record the name {}", quote(name));
    }
    if (try_read_link(open_->sessions, link_of(name)) != record.id) {
      fail(ErrorCode::conflict, "the name {} is in use; remove that sandbox, or choose another",
           quote(name));
    }
  }
  try {
    check(::fsync(open_->sessions.get()), "sync the store");
    write_record();
  } catch (const std::exception&) {
    release_unused_name(directory, record.id, name);
    throw;
  }
  release_unused_name(directory, record.id, record.name);
}

void Store::release_unused_name(const Directory& directory, const std::string& id,
                                const std::string& name) const {
  const auto record = directory.try_read_record();
  if (!record || (!record->damaged && record->name != name)) {
    remove_link(open_->sessions, link_of(name), id);
  }
}

RemovedFiles Store::erase(const Directory& directory, const Record& record,
                          AnonymousVolumes volumes) const {
  cgroup::destroy(record.cgroups);
  disable_disk_limit(directory, record);
  if (record.unfinished || record.settings.session.ephemeral) {
    discard_own_workspace(*this, record);
  }
  auto release_volumes = plan_volume_release(*this, directory.fd(), record, volumes);
  std::function<void()> delete_layers;
  if (workspace::lies_on_layers(directory.path() + "/upper") ||
      try_status_of(directory.fd(), snapshots_area)) {
    delete_layers = [open = open_] { workspace::delete_unused_layers(open->top); };
  }
  Fd mark = mark_as_being_deleted(directory.fd());
  const BorrowedFd parent = open_->sandboxes;
  std::string name = removed_name(record.id);
  const bool renamed = ::renameat(parent.get(), record.id.c_str(), parent.get(), name.c_str()) == 0;
  if (!renamed && errno != ENOENT) {
    if (errno != ENOSPC && errno != EDQUOT) {
      fail_errno("remove the sandbox {}", quote(record.name));
    }
    // Users free a full disk by removing sandboxes, so that must work even if the rename cannot.
    directory.remove_record();
    name = record.id;
  }
  if (renamed || name == record.id) {
    record_event(open_->top, record, "destroy");
  }
  if (record.damaged) {
    release_names_of(record.id);
  } else {
    // Only one process can have renamed it, so removals need not wait for each other.
    remove_link(open_->sessions, link_of(record.name), record.id,
                renamed ? FileLock::Mode::shared : FileLock::Mode::exclusive);
  }
  return {parent, std::move(name), std::move(mark), std::move(release_volumes),
          std::move(delete_layers)};
}

std::vector<Fd> Store::hold_blocks(const Directory& directory, const Record& record) const {
  constexpr int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
  std::vector<Fd> held;
  held.emplace_back(::openat(open_->sessions.get(), link_of(record.name).c_str(), flags));
  for (const char* name : {"upper", "work", "work/work"}) {
    held.emplace_back(::openat(directory.fd().get(), name, flags));
  }
  return held;
}

void Store::finish_rollback(const Directory& directory, const Record& record) const {
  if (!directory.is_rolling_back()) {
    return;
  }
  const std::string staged = fmt::format("{}/{}", directory.path(), rollback_directory);
  perform_as_root(workspace::Replace{staged + "/upper", directory.path() + "/upper"});
  // The restored files lie on no shared layer.
  workspace::release_layers(directory.path() + "/upper");
  if (record.settings.session.agent) {
    workspace_files(*this, record).replace_with(staged + "/files");
  }
  const std::vector<std::string> volumes = own_volume_paths(*this, record);
  for (std::size_t position = 0; position < volumes.size(); ++position) {
    perform_as_root(
        workspace::Replace{staged + "/" + kept_volume_name(position), volumes[position]});
  }
  remove_tree(directory.fd(), rollback_directory);
  workspace::delete_unused_layers(open_->top);
}

std::optional<Record> Store::try_load(const std::string& id) const {
  const auto directory = try_open(id);
  if (!directory) {
    finish_removal(removed_name(id));
    return std::nullopt;
  }
  auto record = directory->try_read_record();
  // If the parent's lock is free, a creator that is alive holds the lock of its own directory.
  if (!record && FileLock::try_acquire(open_->sandboxes, FileLock::Mode::exclusive).has_value()) {
    const auto abandoned = FileLock::try_acquire(directory->fd(), FileLock::Mode::exclusive);
    record = directory->try_read_record();
    if (abandoned && !record) {
      finish_removal(id);
    }
  }
  return record;
}

void Store::finish_removal(const std::string& name) const {
  const Fd directory = try_open_file(open_->sandboxes, name, O_RDONLY | O_DIRECTORY);
  if (!directory || is_being_deleted(directory)) {
    return;
  }
  try {
    const RemovedFiles remains(open_->sandboxes, name, mark_as_being_deleted(directory));
    release_names_of(name.substr(0, id_length));
    finish_volume_release(*this, directory, name.substr(0, id_length));
    remains.delete_files();
    workspace::delete_unused_layers(open_->top);
  } catch (const Error&) {
    // The process that removed it got this error. It must not break every later listing.
  }
}

std::vector<std::string> Store::ids() const {
  std::vector<std::string> names = list_directory(open_->sandboxes);
  std::erase_if(names, [](const std::string& name) { return !is_id(name); });
  return names;
}

void Store::release_names_of(const std::string& id) const {
  for (const std::string& link : list_directory(open_->sessions)) {
    if (try_read_link(open_->sessions, link) == id) {
      remove_link(open_->sessions, link, id);
    }
  }
}

}  // namespace hutch::sandbox
