#include "runtime/workspace/workspace.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/interruptible_lock.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "images/digest.hpp"
#include "runtime/copy/file_calls.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/layers.hpp"
#include "runtime/workspace/resources.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* record_file = "session.json";

/// A removal holds this lock from its check until the files are deleted. Returns `std::nullopt` if
/// the workspace has gone, or if the time has run out.
std::optional<FileLock> try_lock(const std::string& path, FileLock::Mode mode, Timeout timeout) {
  const Fd directory = try_open_file(current_directory, path, O_RDONLY | O_DIRECTORY);
  const auto is_there = [&] { return is_at(directory, current_directory, path); };
  auto lock = directory ? try_acquire_within(directory, mode, timeout, is_there) : std::nullopt;
  return lock && is_there() ? std::move(lock) : std::nullopt;
}

bool try_remove(const StoreDirectory& store, const std::string& session_id,
                const std::function<bool(const Workspace&)>& predicate, Timeout timeout) {
  const std::string path = Workspace::path_of(store.path(), session_id);
  const auto lock = try_lock(path, FileLock::Mode::exclusive, timeout);
  if (!lock || !predicate(Workspace::open(store, session_id))) {
    return false;
  }
  WorkspaceFiles(store, path).withdraw();
  delete_discarded(store, discard(store, path));
  delete_unused_layers(store);
  return true;
}

void make_directory(BorrowedFd parent, const std::string& name, mode_t mode) {
  check(::fchmod(ensure_directory(parent, name, mode).get(), mode), "set the mode of {}", name);
}

Fd open_resources(const std::string& workspace, ResourceKind kind) {
  const char* name = resource_directories.at(static_cast<std::size_t>(kind));
  return open_directory(current_directory, fmt::format("{}/{}", workspace, name));
}

std::optional<SessionRecord> try_read_record(BorrowedFd workspace) {
  const auto json = try_read_file(workspace, record_file);
  try {
    return json ? std::optional(decode_session(*json)) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string without_guest_path(const std::string& path) {
  const bool is_guest_path = (path + "/").starts_with(fmt::format("{}/", guest_path));
  return is_guest_path ? "." + path.substr(std::strlen(guest_path)) : path;
}

}  // namespace

std::optional<Workspace> Workspace::try_load(const StoreDirectory& store, const std::string& path,
                                             const std::string& session_id) {
  const Fd directory = try_open_file(current_directory, path, O_PATH | O_DIRECTORY);
  if (!directory) {
    return std::nullopt;
  }
  Workspace workspace(store, path);
  const auto record = try_read_record(directory);
  workspace.damaged_ = !record || path_of(store.path(), record->session_id) != path;
  if (workspace.damaged_ && !is_at(directory, current_directory, path)) {
    return std::nullopt;  // It is being deleted.
  }
  workspace.record_ = workspace.damaged_ ? SessionRecord{session_id} : *record;
  return workspace;
}

std::optional<Workspace> Workspace::try_open(const StoreDirectory& store,
                                             const std::string& session_id) {
  return try_load(store, path_of(store.path(), session_id), session_id);
}

Workspace Workspace::open(const StoreDirectory& store, const std::string& session_id) {
  auto workspace = try_open(store, session_id);
  if (!workspace) {
    fail(ErrorCode::not_found, "the session {} has no workspace; see 'hutch workspace ls'",
         quote(session_id));
  }
  return std::move(*workspace);
}

Workspace Workspace::ensure(const StoreDirectory& store, const std::string& session_id,
                            const std::string& creator) {
  // A removal that began before the sandbox took the session's id is over once we get this lock.
  (void)try_lock(path_of(store.path(), session_id), FileLock::Mode::shared, {});
  if (auto existing = try_open(store, session_id)) {
    if (existing->damaged_) {
      fail(ErrorCode::failed,
           "the record of the session {} is damaged; save what you need with 'hutch workspace "
           "get', and then remove the workspace",
           quote(session_id));
    }
    return std::move(*existing);
  }
  const Draft draft(store);
  // Any user of any image may write. Other users of the host cannot enter the store.
  make_directory(draft.fd(), "files", 0777);
  for (const char* name : resource_directories) {
    make_directory(draft.fd(), name, 0755);
  }
  const SessionRecord record{session_id, format_time(now_in_nanoseconds()), creator};
  replace_file(draft.fd(), record_file, encode(record), Durability::synced);
  if (!draft.try_publish(ensure_directory(store.fd(), Workspace::area, 0700),
                         images::Digest::of(session_id).hex())) {
    fail(ErrorCode::conflict, "another process has just made a workspace for the session {}",
         quote(session_id));
  }
  return open(store, session_id);
}

std::vector<Workspace> Workspace::list(const StoreDirectory& store) {
  std::multimap<std::string, Workspace> by_id;
  const Fd all = try_open_file(store.fd(), Workspace::area, O_RDONLY | O_DIRECTORY);
  for (const std::string& name : all ? list_directory(all) : std::vector<std::string>()) {
    const std::string path = fmt::format("{}/{}/{}", store.path(), Workspace::area, name);
    if (const auto workspace = images::Digest::try_from_hex(name)
                                   ? try_load(store, path, "(damaged)")
                                   : std::nullopt) {
      by_id.emplace(workspace->record_.session_id, *workspace);
    }
  }
  std::vector<Workspace> found;
  found.reserve(by_id.size());
  for (auto& entry : by_id) {
    found.push_back(std::move(entry.second));
  }
  return found;
}

bool Workspace::remove_if(const StoreDirectory& store, const std::string& session_id,
                          const std::function<bool(const Workspace&)>& predicate) {
  const bool removed = try_remove(store, session_id, predicate, {});
  delete_discarded(store);
  return removed;
}

void Workspace::remove_if_made_for(const StoreDirectory& store, const std::string& session_id,
                                   const std::string& creator) {
  const auto is_its_own = [&](const Workspace& one) { return one.record().creator == creator; };
  // Whoever holds the lock for longer is removing the workspace, or will when its start fails.
  try_remove(store, session_id, is_its_own, short_lock_timeout);
}

std::string Workspace::path_of(const std::string& store_path, const std::string& session_id) {
  return fmt::format("{}/{}/{}", store_path, Workspace::area, images::Digest::of(session_id).hex());
}

std::string Workspace::files_path(const std::string& store_path, const std::string& session_id) {
  return path_of(store_path, session_id) + "/files";
}

WorkspaceInfo Workspace::info() const {
  // A path that lacks some of the files would mislead, and nobody can create this one.
  constexpr const char* no_path = "/dev/null/unavailable";
  return {record_.session_id, record_.created, files().has_path() ? path_ + "/files" : no_path};
}

void Workspace::expose(Timeout timeout) const {
  // A supervisor closes its mount, and then looks under this lock whether that was exposed.
  if (const auto lock = mounted_path_.empty()
                            ? std::nullopt
                            : try_lock(path_, FileLock::Mode::exclusive, timeout)) {
    files().expose(mounted_path_);
  }
}

void Workspace::make_plain_if(const std::function<bool()>& predicate, Timeout timeout) const {
  if (const auto lock = try_lock(path_, FileLock::Mode::exclusive, timeout); lock && predicate()) {
    files().make_plain();
  }
}

std::pair<WorkspaceFiles::Opened, std::string> Workspace::locate(const std::string& path) const {
  const std::string source = without_guest_path(path);
  const std::string normal = std::filesystem::path(source).lexically_normal();
  const Cut parts = cut(normal, '/');
  // Uploads, skills and plugins are kept apart from the files over which they are mounted.
  if (std::ranges::count(resource_directories, parts.before) == 0) {
    return {files().open(mounted_path_), source};
  }
  return {WorkspaceFiles::Opened{
              open_directory(current_directory, fmt::format("{}/{}", path_, parts.before))},
          fmt::format("./{}", parts.after.value_or(""))};
}

void Workspace::add_missing(const Request& request) const {
  const auto add = [&](ResourceKind kind, const std::vector<Resource>& resources) {
    for (const Resource& resource : resources) {
      if (const Fd directory = open_resources(path(), kind);
          !try_status_of(directory, resource.name)) {
        import_resource(store_, kind, resource, directory);
      }
    }
  };
  add(ResourceKind::skill, request.skills);
  add(ResourceKind::plugin, request.plugins);
  add(ResourceKind::upload, request.uploads);
}

void Workspace::upload(const Resource& resource) const {
  import_resource(store_, ResourceKind::upload, resource,
                  open_resources(path(), ResourceKind::upload));
}

void Workspace::bind(const std::vector<MemoryBinding>& memory_stores) {
  if (!damaged_ && record_.memory_stores != memory_stores) {
    record_.memory_stores = memory_stores;
    replace_file(open_directory(current_directory, path()), record_file, encode(record_),
                 Durability::synced);
  }
}

void Workspace::download(const std::string& path, const std::string& host_path) const {
  copy::check_paths(path, host_path);
  const auto place = locate(path);
  const Helper helper = Helper::start();
  copy::run_halves(
      [&](BorrowedFd stream) {
        helper.channel.send(Send{place.second}, {place.first.root, stream});
      },
      [&](BorrowedFd stream) {
        copy::Reader reader(stream);
        copy::receive_tree(copy::Side::host(),
                           {host_path, copy::name_of_copy(without_guest_path(path)), true}, reader,
                           [](std::uint64_t /*bytes*/) { throw_if_interrupted(); });
      },
      [&] { in_context("in the workspace", [&] { helper.channel.expect<Finished>(); }); });
}

std::vector<FileInfo> Workspace::list_files(const std::string& path) const {
  copy::check_path(path);
  const auto [directory, below] = locate(path);
  const Helper helper = Helper::start();
  helper.channel.send(copy::List{below}, {directory.root});
  return in_context("in the workspace",
                    [&] { return helper.channel.expect<copy::Listing>().files; });
}

Undo::Undo(const StoreDirectory& store, const std::string& session_id, const Request& request)
    : store_(store), before_(Workspace::try_open(store, session_id)) {
  if (!before_ || (request.uploads.empty() && request.skills.empty() && request.plugins.empty())) {
    return;
  }
  const Fd workspace = open_directory(current_directory, before_->path());
  resources_.emplace(store);
  for (const char* name : resource_directories) {
    clone_tree(open_directory(workspace, name), ensure_directory(resources_->fd(), name, 0700),
               CloneMode::linked);
  }
}

void Undo::apply() const {
  if (!before_) {
    return;
  }
  if (resources_) {
    const Fd workspace = open_directory(current_directory, before_->path());
    for (const char* name : resource_directories) {
      check(::renameat2(resources_->fd().get(), name, workspace.get(), name, RENAME_EXCHANGE),
            "put the session's {} back", name);
    }
  }
  // This comes last, because it is the only step that can fail on a full disk.
  Workspace::open(store_, before_->record().session_id).bind(before_->record().memory_stores);
}

}  // namespace hutch::workspace
