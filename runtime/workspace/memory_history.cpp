#include "runtime/workspace/memory_history.hpp"

#include <algorithm>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/digest.hpp"

namespace hutch::workspace {
namespace {

constexpr const char* history_area = "history";
constexpr const char* objects_area = "objects";
constexpr std::size_t max_record_size = std::size_t{1} << 30;
constexpr std::size_t min_object_size = 64 << 10;

/// Returns `std::nullopt` if the file is missing or damaged.
template <class Record>
std::optional<Record> try_read_record(BorrowedFd directory, const std::string& path) {
  const auto bytes = try_read_file(directory, path, max_record_size);
  try {
    return bytes ? std::optional(decode_message<Record>(*bytes)) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::optional<StoredRevision> try_read_revision(BorrowedFd directory, int number) {
  auto stored =
      try_read_record<StoredRevision>(directory, fmt::format("{}/{}", history_area, number));
  return stored && stored->revision.number == number ? std::move(stored) : std::nullopt;
}

std::vector<std::string> names_in(BorrowedFd directory, const char* area) {
  const Fd found = try_open_file(directory, area, O_RDONLY | O_DIRECTORY);
  return found ? list_directory(found) : std::vector<std::string>();
}

MemoryIndex rebuild_index(BorrowedFd directory) {
  MemoryIndex index;
  for (const std::string& name : names_in(directory, history_area)) {
    index.revisions = std::max(index.revisions, parse_integer<int>(name).value_or(0));
  }
  for (int number = 1; number <= index.revisions; ++number) {
    // The next scan finds again what a damaged revision recorded.
    const StoredRevision stored = try_read_revision(directory, number).value_or(StoredRevision());
    for (const FileChange& change : stored.revision.changes) {
      index.files.erase(change.path);
    }
    // A file that was not read has its stamp for its content. The others will be read again.
    for (const auto& [path, content] : stored.contents) {
      index.files[path] = {content, content};
    }
    for (const auto& file : stored.small_files) {
      index.kept_bytes += file.second.size();
    }
  }
  for (const std::string& name : names_in(directory, objects_area)) {
    if (const auto object = try_status_of(directory, fmt::format("{}/{}", objects_area, name))) {
      index.kept_bytes += object->st_size;
    }
  }
  return index;
}

std::string read_object(BorrowedFd directory, const std::string& path, const std::string& name) {
  const auto digest = images::Digest::try_from_hex(name);
  auto content =
      digest ? try_read_file(directory, fmt::format("{}/{}", objects_area, name)) : std::nullopt;
  if (!content) {
    fail(ErrorCode::not_found,
         "that version of {} was not kept: only regular files of up to {} are, and at most {} for "
         "a revision and {} in all",
         quote(path), format_size(max_kept_file_size), format_size(max_kept_per_revision),
         format_size(max_kept_per_store));
  }
  images::Digest::of(*content).require(*digest, quote(path));
  return std::move(*content);
}

}  // namespace

MemoryIndex read_index(BorrowedFd directory) {
  auto index = try_read_record<MemoryIndex>(directory, memory_index_file);
  return index ? std::move(*index) : rebuild_index(directory);
}

std::vector<MemoryRevision> read_history(BorrowedFd directory) {
  std::vector<MemoryRevision> history;
  for (int number = 1, last = read_index(directory).revisions; number <= last; ++number) {
    auto stored = try_read_revision(directory, number);
    history.push_back(stored ? std::move(stored->revision)
                             : MemoryRevision{.number = number, .session_id = "(damaged)"});
  }
  return history;
}

std::string read_version(BorrowedFd directory, const std::string& path,
                         std::optional<int> revision) {
  const MemoryIndex index = read_index(directory);
  if (revision && (*revision < 1 || *revision > index.revisions)) {
    fail(ErrorCode::not_found, "it has no revision {}; see 'hutch memory-store log'", *revision);
  }
  const int wanted = revision.value_or(index.revisions);
  // The index names each file's latest content, whatever a damaged revision may have recorded.
  const auto latest = wanted == index.revisions ? index.files.find(path) : index.files.end();
  int damaged = 0;
  for (int number = wanted; number > 0; --number) {
    const auto stored = try_read_revision(directory, number);
    if (!stored) {
      damaged = std::max(damaged, number);
    } else if (std::ranges::count(stored->revision.changes, path, &FileChange::path) > 0) {
      const auto found = stored->contents.find(path);
      if (found == stored->contents.end() ||
          (damaged > 0 &&
           (latest == index.files.end() || latest->second.content != found->second))) {
        break;
      }
      const auto small = stored->small_files.find(path);
      return small != stored->small_files.end() ? small->second
                                                : read_object(directory, path, found->second);
    }
  }
  if (damaged > 0) {
    fail(ErrorCode::failed,
         "revision {} of its history is damaged, which hides any version that it may have "
         "recorded; sandboxes still have all of its files",
         damaged);
  }
  fail(ErrorCode::not_found, "it has no file {} at revision {}", quote(path), wanted);
}

void save_revision(BorrowedFd directory, MemoryIndex index, MemoryRevision revision,
                   const std::map<std::string, std::string>& contents) {
  StoredRevision stored{std::move(revision)};
  for (const FileChange& change : stored.revision.changes) {
    if (change.kind != FileChange::Kind::deleted) {
      stored.contents[change.path] = index.files.at(change.path).content;
    }
  }
  for (const auto& [path, content] : contents) {
    const std::size_t size = content.size();
    if (index.kept_bytes + size > max_kept_per_store) {
      continue;
    }
    if (size < min_object_size) {
      stored.small_files[path] = content;
    } else {
      const Fd objects = ensure_directory(directory, objects_area, 0700);
      const std::string& name = stored.contents.at(path);
      if (const auto object = try_status_of(objects, name);
          object && object->st_size == std::ssize(content)) {
        continue;
      }
      replace_file(objects, name, content, Durability::synced);
    }
    index.kept_bytes += size;
  }
  if (!stored.revision.changes.empty()) {
    stored.revision.number = ++index.revisions;
    replace_file(ensure_directory(directory, history_area, 0700), std::to_string(index.revisions),
                 encode_message(stored), Durability::synced);
    HUTCH_DEBUG("saved revision {} of a memory store, with {} changes", index.revisions,
                stored.revision.changes.size());
  }
  replace_file(directory, memory_index_file, encode_message(index), Durability::synced);
}

}  // namespace hutch::workspace
