#include "runtime/copy/receiver.hpp"

#include <unistd.h>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/copy/builder.hpp"

namespace hutch::copy {
namespace {

/// The copy is created as `name` in `directory`. The name "." stands for that directory itself.
struct Location {
  Fd directory;
  std::string name;
};

/// Returns where the symlinks at `path` lead, even if nothing is there yet.
Location follow_links(const Side& side, std::string path) {
  constexpr int max_links = 40;
  for (int count = 0; count <= max_links; ++count) {
    PathParts parts = split_path(path);
    Fd directory = side.ensure_directory(parts.parent);
    const auto status = try_status_of(directory, parts.name);
    if (!status || S_ISREG(status->st_mode)) {
      return {std::move(directory), std::move(parts.name)};
    }
    if (!S_ISLNK(status->st_mode)) {
      fail(ErrorCode::invalid_argument, "{} exists, and is not a regular file", quote(path));
    }
    const std::string target = read_link(directory, parts.name);
    path = target.starts_with('/') ? target : fmt::format("{}/{}", parts.parent, target);
  }
  throw system_error(ELOOP, fmt::format("follow {}", quote(path)));
}

Location resolve(const Side& side, const Destination& destination, bool source_is_directory) {
  const std::string& path = destination.path;
  if (destination.source_name == "." && !source_is_directory) {
    fail(ErrorCode::invalid_argument, "the source is not a directory");
  }
  if (destination.saves) {
    return follow_links(side, path + destination.source_name);
  }
  if (destination.create_parents && path.ends_with('/')) {
    return {side.ensure_directory(path), destination.source_name};
  }

  Fd existing = side.try_find(path);
  const mode_t mode = existing ? status_of(existing).st_mode : 0;
  if (S_ISDIR(mode)) {
    return {std::move(existing), destination.source_name};
  }
  if (existing && (source_is_directory || !S_ISREG(mode))) {
    fail(ErrorCode::invalid_argument, "{} exists, and is not a {}", quote(path),
         source_is_directory ? "directory" : "regular file or a directory");
  }
  if (destination.must_be_directory || (path.ends_with('/') && !source_is_directory)) {
    fail(ErrorCode::not_found, "there is no directory {}", quote(path));
  }
  const PathParts parts = split_path(path);
  // /dev/stdout may lead to a regular file, and the link must not be replaced by one.
  if (side.is_host() && existing && (parts.parent == "/dev" || path.starts_with("/dev/fd/"))) {
    fail(ErrorCode::invalid_argument, "{} cannot be replaced; name a file", quote(path));
  }
  return {destination.create_parents ? side.ensure_directory(parts.parent)
                                     : side.open(parts.parent, O_PATH | O_DIRECTORY),
          parts.name};
}

void write_at(BorrowedFd file, Reader::Data data) {
  while (!data.bytes.empty()) {
    const auto write = [&] {
      return ::pwrite(file.get(), data.bytes.data(), data.bytes.size(),
                      static_cast<off_t>(data.offset));
    };
    const ssize_t count = check(retry_interrupted(write), "write it");
    data.bytes.remove_prefix(count);
    data.offset += count;
  }
}

/// Adds the size of the file's data to `bytes`.
void receive_file(Reader& reader, BorrowedFd file, std::uint64_t& bytes, const Progress& progress) {
  std::uint64_t written = 0;
  Reader::Data data = reader.read_data();
  for (; !data.bytes.empty(); data = reader.read_data()) {
    write_at(file, data);
    written = data.offset + data.bytes.size();
    bytes += data.bytes.size();
    if (progress) {
      progress(bytes);
    }
  }
  if (data.offset != written) {
    check(::ftruncate(file.get(), static_cast<off_t>(data.offset)), "set its size");
  }
}

}  // namespace

void receive_tree(const Side& side, const Destination& destination, Reader& reader,
                  const Progress& progress) {
  Entry entry = reader.read();
  const Location location = resolve(side, destination, entry.kind == Kind::directory);
  HUTCH_DEBUG("resolved the destination {}", quote(destination.path));
  entry.name = location.name;

  Options options = side.options();
  options.saves = destination.saves;
  options.keeps_mode = destination.keeps_mode;
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  Builder builder(location.directory, options, [&](const Entry& /*entry*/, BorrowedFd file) {
    receive_file(reader, file, bytes, progress);
  });
  try {
    for (; entry.kind != Kind::end; entry = reader.read()) {
      builder.add(entry);
      entries += entry.kind != Kind::leave ? 1 : 0;
    }
  } catch (const Error& error) {
    const std::string path = builder.path();
    throw path.empty() ? error : with_context(fmt::format("copying {}", quote(path)), error);
  }
  HUTCH_DEBUG("received {} entries and {} bytes", entries, bytes);
}

}  // namespace hutch::copy
