#include "runtime/copy/pack.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/copy/builder.hpp"
#include "runtime/copy/file_sender.hpp"
#include "runtime/copy/halves.hpp"
#include "runtime/copy/walker.hpp"

// The format is that of `Writer`, with one directory that holds all the trees, and two additions.
// A special file is sent as a FIFO, with its type among the permissions and its device as the size.
// A file's content and a directory's `leave` are followed by a piece for each xattr, and an empty
// one.
namespace hutch::copy {
namespace {

constexpr Options all_that_a_store_has{.types = Options::Types::all,
                                       .hard_links = Options::HardLinks::all,
                                       .owners = Options::Owners::all,
                                       .keeps_set_id = true};

/// `offset` is where the pieces before have ended.
void pack_xattrs(BorrowedFd file, std::uint64_t offset, Writer& writer) {
  for (const auto& [name, value] : read_xattrs(file)) {
    const std::string piece = fmt::format("{}{}{}", name, '\0', value);
    writer.write_data(offset, piece);
    offset += piece.size();
  }
  writer.end_file(offset);
}

void unpack_xattrs(Reader& reader, BorrowedFd file) {
  for (Reader::Data data = reader.read_data(); !data.bytes.empty(); data = reader.read_data()) {
    const Cut parts = cut(data.bytes, '\0');
    write_xattr(file, std::string(parts.before), parts.after.value_or(""));
  }
}

void pack_tree(BorrowedFd top, Writer& writer) {
  const Progress none;
  FileSender files(writer, none);
  std::vector<BorrowedFd> open;
  const auto send = [&](Entry entry) {
    if (entry.kind == Kind::fifo || entry.kind == Kind::device_or_socket) {
      entry.kind = Kind::fifo;
      entry.attributes.permissions = entry.original->status.st_mode;
      entry.attributes.size = entry.original->status.st_rdev;
    }
    writer.write(entry);
    if (entry.kind == Kind::directory) {
      open.push_back(entry.original->file);
    } else if (entry.kind == Kind::leave) {
      pack_xattrs(open.back(), 0, writer);
      open.pop_back();
    } else if (entry.kind == Kind::file) {
      files.send(entry.original->file, entry.original->status);
      pack_xattrs(entry.original->file, entry.attributes.size, writer);
    }
  };
  const Original original{.file = top, .status = status_of(top)};
  send(describe(original, "tree"));
  Walker(all_that_a_store_has, send).visit_children(top);
  send({Kind::leave});
}

void unpack_tree(Reader& reader, const std::string& directory) {
  const Entry top = reader.read();
  if (top.kind != Kind::directory) {
    fail(ErrorCode::failed, "the other host sent too few trees");
  }
  std::vector<Fd> open;
  open.push_back(open_directory(current_directory, directory));
  std::uint64_t bytes = 0;
  Builder builder(open.front(), all_that_a_store_has, [&](const Entry& /*entry*/, BorrowedFd file) {
    receive_file(reader, file, bytes, {});
  });
  builder.add({Kind::directory, "."});
  while (!open.empty()) {
    Entry entry = reader.read();
    Original special;
    if (entry.kind == Kind::fifo && !S_ISFIFO(entry.attributes.permissions)) {
      special.status.st_mode = entry.attributes.permissions;
      special.status.st_rdev = entry.attributes.size;
      entry.kind = Kind::device_or_socket;
      entry.original = &special;
    }
    builder.add(entry);
    // The xattrs come after the owner, whose change would clear a file's capabilities.
    if (entry.kind == Kind::directory) {
      open.push_back(open_file(open.back(), entry.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    } else if (entry.kind == Kind::file) {
      unpack_xattrs(reader, open_file(open.back(), entry.name, O_RDONLY | O_NOFOLLOW));
    } else if (entry.kind == Kind::leave) {
      if (open.size() == 1) {
        set_metadata(open.back(), top, all_that_a_store_has);
      }
      unpack_xattrs(reader, open.back());
      open.pop_back();
    }
  }
}

}  // namespace

void pack_trees(const std::vector<std::string>& directories, BorrowedFd socket) {
  Writer writer(socket);
  writer.write({Kind::directory, "trees"});
  for (const std::string& directory : directories) {
    pack_tree(open_directory(current_directory, directory), writer);
  }
  writer.write({Kind::leave});
  writer.write({Kind::end});
}

void unpack_trees(BorrowedFd socket, const std::vector<std::string>& directories) {
  Reader reader(socket);
  (void)reader.read();
  for (const std::string& directory : directories) {
    unpack_tree(reader, directory);
  }
  if (reader.read().kind != Kind::leave) {
    fail(ErrorCode::failed, "the other host sent too many trees");
  }
  (void)reader.read();
}

}  // namespace hutch::copy
