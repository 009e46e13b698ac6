#include "runtime/workspace/memory_store.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "runtime/workspace/draft.hpp"
#include "runtime/workspace/jobs.hpp"
#include "runtime/workspace/memory_history.hpp"
#include "runtime/workspace/request.hpp"
#include "runtime/workspace/resources.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* area = "memory-stores";
constexpr const char* created_file = "created";
/// In the order of their last commands.
constexpr const char* writers_file = "writers";
using Writers = std::vector<MemoryWriter>;

std::string path_of(const std::string& store_path, const std::string& name) {
  check_name(name);
  return fmt::format("{}/{}/{}", store_path, area, name);
}

FileLock lock_existing(const std::string& path, const std::string& name) {
  while (const Fd directory = try_open_file(current_directory, path, O_RDONLY | O_DIRECTORY)) {
    FileLock lock = FileLock::acquire(directory, FileLock::Mode::exclusive);
    const auto now = try_status_of(current_directory, path);
    if (now && now->st_ino == status_of(directory).st_ino) {
      return lock;
    }
  }
  fail(ErrorCode::not_found, "there is no memory store {}; see 'hutch memory-store create'",
       quote(name));
}

}  // namespace

void MemoryStore::create(const StoreDirectory& store, const std::string& name,
                         const std::string& content) {
  check_name(name);
  const Draft draft(store);
  const Fd files = ensure_directory(draft.fd(), "files", 0700);
  // Any user of any image may write. Other users of the host cannot enter the store.
  check(::fchmod(files.get(), 0777), "open the memory store to every user");
  if (!content.empty()) {
    const Fd source = open_source(store, content);
    clone_tree(open_directory(source, "."), files, Likeness::writable);
    perform(Revise{draft.path()});
    draft.sync();
  }
  replace_file(draft.fd(), created_file, format_time(now_in_nanoseconds()), Durability::synced);
  if (!draft.try_publish(ensure_directory(store.fd(), area, 0700), name)) {
    fail(ErrorCode::conflict, "the memory store {} exists already", quote(name));
  }
}

std::vector<MemoryStoreInfo> MemoryStore::list(const StoreDirectory& store) {
  std::vector<MemoryStoreInfo> found;
  for (const auto& [name, created] : read_from_each(store.fd(), area, created_file)) {
    found.push_back({name, created});
  }
  return found;
}

std::string MemoryStore::files_path(const std::string& store_path, const std::string& name) {
  return path_of(store_path, name) + "/files";
}

MemoryStore::MemoryStore(const StoreDirectory& store, const std::string& name)
    : store_(store),
      name_(name),
      path_(path_of(store.path(), name)),
      lock_(lock_existing(path_, name)) {}

void MemoryStore::revise(const std::function<bool(const MemoryWriter&)>& is_running,
                         const std::optional<MemoryWriter>& next) const {
  const std::string stored = try_read_file(lock_->fd(), writers_file).value_or("");
  const Writers before = stored.empty() ? Writers() : decode_message<Writers>(stored);
  // One that is found to have ended now has made all its changes by the time of the scan.
  Writers after = before;
  std::erase_if(after, [&](const MemoryWriter& one) { return one == next || !is_running(one); });
  if (next) {
    after.push_back(*next);
  }

  Revise job{path_, before.empty() ? "" : before.back().session_id};
  for (const MemoryWriter& writer : before) {
    if (writer != before.back()) {
      job.concurrent_sessions.push_back(writer.session_id);
    }
  }
  in_context(fmt::format("recording the history of the memory store {}", quote(name_)), [&] {
    perform_as_root(job);
    if (after != before) {
      replace_file(lock_->fd(), writers_file, encode_message(after), Durability::cached);
    }
  });
}

std::vector<MemoryRevision> MemoryStore::history() const {
  return read_history(lock_->fd());
}

std::string MemoryStore::read(const std::string& path, std::optional<int> revision) const {
  return in_context(fmt::format("the memory store {}", quote(name_)),
                    [&] { return read_version(lock_->fd(), path, revision); });
}

void MemoryStore::remove() && {
  discard(store_, path_);
  lock_.reset();
  delete_discarded(store_);
}

}  // namespace hutch::workspace
