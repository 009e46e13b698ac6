#include "runtime/copy/sender.hpp"

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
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

}  // namespace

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

}  // namespace hutch::copy
