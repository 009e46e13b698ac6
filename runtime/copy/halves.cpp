#include "runtime/copy/halves.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <optional>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "runtime/copy/builder.hpp"
#include "runtime/copy/file_sender.hpp"
#include "runtime/copy/walker.hpp"

namespace hutch::copy {
namespace {

/// Returns false if the source is of a type that a stream cannot hold.
bool visit_source(const Side& side, const Source& source, Walker& walker) {
  const PathParts parts = split_path(source.path);
  if (source.follow_link || source.path.ends_with('/') || name_of_copy(source.path) == ".") {
    // Opening a device can have an effect, so the type is checked first.
    const mode_t mode = status_of(side.open(source.path, O_PATH)).st_mode;
    const Fd file =
        S_ISREG(mode) || S_ISDIR(mode) ? side.open(source.path, O_RDONLY | O_NONBLOCK) : Fd();
    return file && walker.visit({.file = file, .status = status_of(file)}, parts.name);
  }
  const Fd parent = side.try_find(parts.parent);
  if (!parent || !try_status_of(parent, parts.name)) {
    throw system_error(ENOENT, fmt::format("open {}", quote(source.path)));
  }
  return walker.visit(parent, parts.name);
}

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

}  // namespace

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

std::string name_of_copy(const std::string& path) {
  std::string name = split_path(path).name;
  if (name == "..") {
    name.pop_back();
  }
  return name;
}

void send_tree(const Side& side, const Source& source, Writer& writer, const Progress& progress) {
  constexpr Options what_a_stream_holds{.types = Options::Types::with_fifos,
                                        .hard_links = Options::HardLinks::of_regular_files,
                                        .max_depth = max_stream_depth};
  FileSender files(writer, progress);
  std::uint64_t entries = 0;
  Walker walker(what_a_stream_holds, [&](const Entry& entry) {
    if (entries == 0) {
      HUTCH_DEBUG("resolved the source {}", quote(source.path));
    }
    entries += entry.kind != Kind::leave ? 1 : 0;
    writer.write(entry);
    if (entry.kind == Kind::file) {
      files.send(entry.original->file, entry.original->status);
    }
  });
  try {
    if (!visit_source(side, source, walker)) {
      fail(ErrorCode::invalid_argument, "{} is not a file, a directory or a link",
           quote(source.path));
    }
  } catch (const Error& error) {
    const std::string path = walker.path();
    throw path.empty() ? error : with_context(quote(source.path + "/" + path), error);
  }
  writer.write({Kind::end});
  HUTCH_DEBUG("sent {} entries and {} bytes", entries, files.bytes_sent());
}

void receive_tree(const Side& side, const Destination& destination, Reader& reader,
                  const Progress& progress) {
  Entry entry = reader.read();
  const Location location = resolve(side, destination, entry.kind == Kind::directory);
  HUTCH_DEBUG("resolved the destination {}", quote(destination.path));
  entry.name = location.name;

  Options options = side.options();
  options.saves = destination.saves;
  options.keeps_mode = destination.keeps_mode;
  if (destination.keeps_owners) {
    options.owners =
        destination.skips_unmapped_owners ? Options::Owners::mapped : Options::Owners::all;
  }
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  Builder builder(location.directory, options, [&](const Entry& /*entry*/, BorrowedFd file) {
    receive_file(reader, file, bytes, progress);
  });
  if (destination.follows_links && destination.must_be_directory && !side.is_host()) {
    builder.follow_links([&](const std::string& path) {
      return side.open(fmt::format("{}/{}", destination.path, path), O_RDONLY | O_DIRECTORY);
    });
  }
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

void run_halves(const Half& start_other, const Half& ours,
                const std::function<void()>& await_other) {
  auto [our_end, their_end] = make_socket_pair(SOCK_STREAM);
  // With room for a few pieces, neither half waits for the other. The kernel may give less.
  constexpr int room = 2 * chunk_size;
  for (const Fd* end : {&our_end, &their_end}) {
    ::setsockopt(end->get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  }
  std::optional<Error> failure;
  try {
    start_other(their_end);
    their_end.reset();
    HUTCH_DEBUG("passed the stream to the other half of the copy");
    ours(our_end);
  } catch (const std::exception&) {
    failure = current_error();
  }
  // This ends the other half, which removes its temporary file before it answers.
  ::shutdown(our_end.get(), SHUT_RDWR);
  our_end.reset();
  try {
    await_other();
    HUTCH_DEBUG("the other half of the copy finished");
  } catch (const Error& error) {
    // The half that failed second saw only that the stream broke.
    if (!failure || is_disconnection(*failure)) {
      failure = error;
    }
  }
  if (failure) {
    throw Error(*failure);
  }
}

void check_paths(const std::string& source, const std::string& destination) {
  for (const std::string& path : {source, destination}) {
    if (path.empty() || path.find('\0') != std::string::npos) {
      fail(ErrorCode::invalid_argument, "a path to copy must not be empty or hold a NUL");
    }
  }
}

}  // namespace hutch::copy
