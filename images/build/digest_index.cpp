#include "images/build/digest_index.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <tuple>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

constexpr const char* digests_area = "digests";
/// Change this with the format, or with what a digest covers.
constexpr std::string_view index_version = "1";

/// This bounds a worker's memory. The rest of a larger source is read again if any of it changes.
constexpr std::size_t most_indexed_files = 100'000;
constexpr std::size_t most_indexes = 1024;
constexpr std::uint64_t most_index_bytes = 128 << 20;

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

std::optional<Digest> from_hex_array(std::span<const char> hex) {
  return Digest::try_from_hex({hex.data(), hex.size()});
}

/// A second change within one tick of the filesystem's clock would leave a file's status as it is.
/// A tick is at most 10 ms, or else two seconds on a filesystem that stores no fractions.
bool has_settled(const struct stat& status) {
  const std::chrono::milliseconds margin(status.st_ctim.tv_nsec == 0 ? 2100 : 100);
  return to_duration(status.st_ctim) + margin < std::chrono::system_clock::now().time_since_epoch();
}

Digest index_key(const Origin& origin, const CopySource& source) {
  std::vector<std::string> parts = {
      std::string(index_version),
      origin.layers ? combine_digests(*origin.layers).hex() : origin.directory, source.name,
      fmt::format("{} {}", static_cast<int>(source.kind), source.keeps_parents)};
  parts.insert(parts.end(), source.excludes.begin(), source.excludes.end());
  return Digest::of(join(parts, std::string(1, '\0')));
}

/// Removes the oldest indexes until the rest are within the limits. Returns the bytes freed.
std::uint64_t trim_indexes(BorrowedFd area, std::size_t most_files) {
  std::vector<std::tuple<std::chrono::nanoseconds, std::uint64_t, std::string>> indexes;
  for (std::string& name : list_directory(area)) {
    if (const auto status = try_status_of(area, name)) {
      indexes.emplace_back(to_duration(status->st_mtim), status->st_size, std::move(name));
    }
  }
  std::ranges::sort(indexes, std::greater());
  std::size_t count = 0;
  std::uint64_t total = 0;
  std::uint64_t freed = 0;
  for (const auto& [written, size, name] : indexes) {
    total += size;
    if ((++count > most_files || total > most_index_bytes) && remove_file(area, name)) {
      freed += size;
    }
  }
  return freed;
}

}  // namespace

std::optional<Digest> find_source_digest(const Catalog& catalog, const Origin& origin,
                                         const CopySource& source) {
  try {
    return DigestIndex(catalog, origin, source).find_source(origin, source);
  } catch (const Error& error) {
    // The worker can also read what belongs to the user's subordinate ids.
    if (error.error_number() != EACCES) {
      throw;
    }
    return std::nullopt;
  }
}

Digest combine_digests(std::span<const Digest> sources) {
  std::string text;
  for (const Digest& source : sources) {
    text += source.hex();
  }
  return Digest::of(text);
}

std::uint64_t remove_digest_indexes(const Catalog& catalog) {
  const Fd area = try_open_file(catalog.fd(), digests_area, O_RDONLY | O_DIRECTORY);
  return area ? trim_indexes(area, 0) : 0;
}

DigestIndex::DigestIndex(const Catalog& catalog, const Origin& origin, const CopySource& source)
    : catalog_(catalog),
      key_(index_key(origin, source)),
      is_kept_(!origin.is_temporary),
      tracks_entries_(is_kept_ && !origin.layers),
      fingerprint_(std::hash<std::string>()(key_.hex())) {}

DigestIndex::Identity DigestIndex::identity_of(const struct stat& status) {
  return {static_cast<std::int64_t>(status.st_dev),
          static_cast<std::int64_t>(status.st_ino),
          status.st_size,
          status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

void DigestIndex::add(const SourceEntry& entry) {
  if (!tracks_entries_) {
    return;
  }
  description_ = bytes_of<std::uint64_t>({&fingerprint_, 1});
  describe_entry(entry, description_);
  if (entry.has_content()) {
    current_ = identity_of(entry.status());
    description_ += bytes_of<std::int64_t>(current_);
    is_current_settled_ = has_settled(entry.status());
    are_all_settled_ = are_all_settled_ && is_current_settled_;
  }
  fingerprint_ = std::hash<std::string>()(description_);
}

std::optional<Digest> DigestIndex::find_content() {
  if (!tracks_entries_) {
    return std::nullopt;
  }
  if (!old_files_) {
    load_old_files();
  }
  const auto found = std::ranges::lower_bound(*old_files_, current_, {}, &File::identity);
  return found != old_files_->end() && found->identity == current_ ? from_hex_array(found->digest)
                                                                   : std::nullopt;
}

void DigestIndex::load_old_files() {
  constexpr std::size_t largest = sizeof(Header) + most_indexed_files * sizeof(File);
  const std::string bytes =
      try_read_file(catalog_.fd(), path_in(digests_area, key_), largest).value_or("");
  std::vector<File>& files = old_files_.emplace();
  if (bytes.size() >= sizeof(Header) + sizeof(File)) {
    files.resize((bytes.size() - sizeof(Header)) / sizeof(File));
    std::memcpy(files.data(), bytes.data() + sizeof(Header), files.size() * sizeof(File));
    std::ranges::sort(files, {}, &File::identity);
  }
}

void DigestIndex::set_content(const Digest& digest, const struct stat& status) {
  if (!tracks_entries_) {
    return;
  }
  if (identity_of(status) != current_) {
    are_all_settled_ = false;
  } else if (is_current_settled_ && files_.size() < most_indexed_files) {
    files_.push_back({.identity = current_});
    std::ranges::copy(digest.hex(), files_.back().digest.begin());
  }
}

void DigestIndex::save(const Digest& of_source) const {
  if (!is_kept_) {
    return;
  }
  Header header{.fingerprint = fingerprint_};
  if (are_all_settled_) {
    std::ranges::copy(of_source.hex(), header.digest.begin());
  }
  std::string bytes(bytes_of<Header>({&header, 1}));
  bytes += bytes_of<File>(files_);
  try {
    const Fd area = catalog_.open_area(digests_area);
    replace_file(area, key_.hex(), bytes, Durability::cached);
    trim_indexes(area, most_indexes);
  } catch (const Error& error) {
    HUTCH_DEBUG("left a source's digests unsaved: {}", error.what());
  }
}

std::optional<Digest> DigestIndex::find_source(const Origin& origin, const CopySource& source) {
  const Fd file =
      is_kept_ ? try_open_file(catalog_.fd(), path_in(digests_area, key_), O_RDONLY) : Fd();
  Header header{};
  if (file) {
    read_some(file, {reinterpret_cast<char*>(&header), sizeof header});
  }
  std::optional<Digest> digest = from_hex_array(header.digest);
  if (digest && tracks_entries_) {
    walk_source(SourceTree(origin), source, [&](const SourceEntry& entry) { add(entry); });
  }
  return header.fingerprint == fingerprint_ ? std::move(digest) : std::nullopt;
}

}  // namespace hutch::images
