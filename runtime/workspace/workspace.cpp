#include "runtime/workspace/workspace.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/digest.hpp"
#include "runtime/container/copy/halves.hpp"
#include "runtime/container/copy/receiver.hpp"
#include "runtime/container/copy/sender.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/resources.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* area = "workspaces";
constexpr const char* record_file = "session.json";

FileLock lock_area(const StoreDirectory& store, FileLock::Mode mode) {
  return FileLock::acquire(ensure_directory(store.fd(), area, 0700), mode);
}

void make_directory(BorrowedFd parent, const std::string& name, mode_t mode) {
  check(::fchmod(ensure_directory(parent, name, mode).get(), mode), "set the mode of {}", name);
}

Fd open_resources(const std::string& workspace, ResourceKind kind) {
  const char* name = resource_directories.at(static_cast<std::size_t>(kind));
  return open_directory(current_directory, fmt::format("{}/{}", workspace, name));
}

}  // namespace

std::optional<Workspace> Workspace::try_open(const StoreDirectory& store,
                                             const std::string& session_id) {
  const auto json = try_read_file(
      current_directory, fmt::format("{}/{}", path_of(store.path(), session_id), record_file));
  return json ? std::optional(Workspace(store, decode_session(*json))) : std::nullopt;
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
  const FileLock lock = lock_area(store, FileLock::Mode::shared);
  if (auto existing = try_open(store, session_id)) {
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
  if (!draft.try_publish(lock.fd(), images::Digest::of(session_id).hex())) {
    fail(ErrorCode::failed, "the workspace {} has lost its {}; save what you need, and delete it",
         quote(path_of(store.path(), session_id)), record_file);
  }
  return {store, record};
}

std::vector<Workspace> Workspace::list(const StoreDirectory& store) {
  std::map<std::string, SessionRecord> records;
  for (const auto& entry : read_from_each(store.fd(), area, record_file)) {
    const SessionRecord record = decode_session(entry.second);
    records.emplace(record.session_id, record);
  }
  std::vector<Workspace> found;
  found.reserve(records.size());
  for (auto& entry : records) {
    found.push_back({store, std::move(entry.second)});
  }
  return found;
}

bool Workspace::remove_if(const StoreDirectory& store, const std::string& session_id,
                          const std::function<bool(const Workspace&)>& agrees) {
  {
    const FileLock lock = lock_area(store, FileLock::Mode::exclusive);
    const auto workspace = try_open(store, session_id);
    if (!workspace || !agrees(*workspace)) {
      return false;
    }
    discard(store, workspace->path());
  }
  delete_discarded(store);
  return true;
}

std::string Workspace::path_of(const std::string& store_path, const std::string& session_id) {
  return fmt::format("{}/{}/{}", store_path, area, images::Digest::of(session_id).hex());
}

std::string Workspace::files_path(const std::string& store_path, const std::string& session_id) {
  return path_of(store_path, session_id) + "/files";
}

WorkspaceInfo Workspace::info() const {
  return {record_.session_id, record_.created, files_path(store_.path(), record_.session_id)};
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
  if (record_.memory_stores != memory_stores) {
    record_.memory_stores = memory_stores;
    replace_file(open_directory(current_directory, path()), record_file, encode(record_),
                 Durability::synced);
  }
}

void Workspace::download(const std::string& path, const std::string& host_path) const {
  copy::check_paths(path, host_path);
  const bool is_guest_path = (path + "/").starts_with(fmt::format("{}/", guest_path));
  const std::string source = is_guest_path ? "." + path.substr(std::strlen(guest_path)) : path;
  Send job{info().path, source};
  const std::string normal = std::filesystem::path(source).lexically_normal();
  const Cut parts = cut(normal, '/');
  if (std::ranges::count(resource_directories, parts.before) > 0) {
    job = {fmt::format("{}/{}", this->path(), parts.before),
           fmt::format("./{}", parts.after.value_or(""))};
  }
  const Helper helper = Helper::start();
  copy::run_halves(
      [&](BorrowedFd stream) { helper.channel.send(job, {stream}); },
      [&](BorrowedFd stream) {
        copy::Reader reader(stream);
        copy::receive_tree(copy::Side::host(), {host_path, copy::name_of_copy(source), true},
                           reader, [](std::uint64_t /*bytes*/) { throw_if_interrupted(); });
      },
      [&] { in_context("in the workspace", [&] { helper.channel.expect<Finished>(); }); });
}

}  // namespace hutch::workspace
