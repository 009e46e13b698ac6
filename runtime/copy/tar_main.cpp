#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <memory>

#include "base/channel.hpp"
#include "base/confinement.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/copy/convert.hpp"
#include "runtime/copy/stream.hpp"

// The host's half of `hutch cp` when that is a tar on stdin or stdout. It is a program of its own
// so that `hutch` need not link libarchive. It only converts between two streams, and is confined
// before it reads either. It cannot write to the debug log, so its caller does that.
namespace hutch::copy {
namespace {

using Archive = std::unique_ptr<archive, int (*)(archive*)>;
using Names = std::vector<std::string>;

/// A warning is no error: libarchive warns of names that are not ASCII, but keeps their bytes.
void check_archive(const Archive& tar, la_ssize_t result) {
  if (result < 0 && result != ARCHIVE_WARN) {
    const char* reason = ::archive_error_string(tar.get());
    fail(ErrorCode::failed, "the tar: {}",
         printable(reason != nullptr ? reason : "it is cut short"));
  }
}

// libarchive's own callbacks for a descriptor call fstat(2), which a confined process cannot do.
template <class Transfer>
la_ssize_t report_to(archive* tar, Transfer transfer) noexcept {
  try {
    return static_cast<la_ssize_t>(transfer());
  } catch (const Error& error) {
    ::archive_set_error(tar, error.error_number(), "%s", error.what());
    return ARCHIVE_FATAL;
  }
}

la_ssize_t read_stdin(archive* tar, void* buffer, const void** data) {
  *data = buffer;
  return report_to(tar, [&] {
    return read_some(standard_input, {static_cast<char*>(buffer), chunk_size});
  });
}

la_ssize_t write_stdout(archive* tar, void* /*unused*/, const void* data, std::size_t size) {
  return report_to(tar, [&] {
    write_all(standard_output, {static_cast<const char*>(data), size});
    return size;
  });
}

void write_header(const Archive& tar, const Entry& entry, const std::string& path,
                  const std::string& top) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> owner(::archive_entry_new(),
                                                                       ::archive_entry_free);
  archive_entry* header = owner.get();
  const Attributes& attributes = entry.attributes;
  mode_t type = S_IFREG;
  if (entry.kind == Kind::file) {
    ::archive_entry_set_size(header, static_cast<la_int64_t>(attributes.size));
  } else if (entry.kind == Kind::hard_link) {
    ::archive_entry_set_hardlink(header, fmt::format("{}/{}", top, entry.target).c_str());
  } else if (entry.kind == Kind::symlink) {
    type = S_IFLNK;
    ::archive_entry_set_symlink(header, entry.target.c_str());
  } else {
    type = entry.kind == Kind::directory ? S_IFDIR : S_IFIFO;
  }
  ::archive_entry_set_pathname(header, path.c_str());
  ::archive_entry_set_mode(header, type | (attributes.permissions & (ACCESSPERMS | S_ISVTX)));
  ::archive_entry_set_uid(header, attributes.uid);
  ::archive_entry_set_gid(header, attributes.gid);
  ::archive_entry_set_mtime(header, attributes.modified.tv_sec, 0);
  check_archive(tar, ::archive_write_header(tar.get(), header));
}

/// libarchive cuts or pads the content to the size in the header.
void write_content(const Archive& tar, Reader& reader, std::uint64_t size) {
  static const std::string zeros(chunk_size, '\0');
  std::uint64_t position = 0;
  const auto write = [&](std::string_view bytes) {
    check_archive(tar, ::archive_write_data(tar.get(), bytes.data(), bytes.size()));
    return bytes.size();
  };
  for (Reader::Data data = reader.read_data(); !data.bytes.empty(); data = reader.read_data()) {
    for (const std::uint64_t end = std::min(data.offset, size); position < end;) {
      position += write(std::string_view(zeros).substr(0, end - position));
    }
    position += write(data.bytes);
  }
}

void pack(Reader& reader, const std::string& top) {
  const Archive tar(::archive_write_new(), ::archive_write_free);
  check_archive(tar, ::archive_write_set_format_gnutar(tar.get()));
  // Nothing is written before the source is known to exist.
  Entry entry = reader.read();
  entry.name = top;
  check_archive(tar, ::archive_write_open(tar.get(), nullptr, nullptr, write_stdout, nullptr));
  for (Names path; entry.kind != Kind::end; entry = reader.read()) {
    if (entry.kind != Kind::leave) {
      path.push_back(entry.name);
      write_header(tar, entry, join(path, "/"), top);
    }
    if (entry.kind == Kind::file) {
      write_content(tar, reader, entry.attributes.size);
    }
    if (entry.kind != Kind::directory) {
      path.pop_back();
    }
  }
  check_archive(tar, ::archive_write_close(tar.get()));
}

Names split_member(const char* path) {
  Names names;
  for (const std::string_view name : split(path != nullptr ? path : "", '/')) {
    if (name == "..") {
      fail(ErrorCode::invalid_argument, "the tar's entry {} leaves its directory", quote(path));
    }
    if (!name.empty() && name != ".") {
      names.emplace_back(name);
    }
  }
  return names;
}

/// Returns `std::nullopt` for a device or a socket.
std::optional<Entry> entry_for(archive_entry* header, const std::string& name) {
  Entry entry{.name = name,
              .attributes = {
                  .permissions = ::archive_entry_perm(header),
                  .uid = static_cast<std::uint32_t>(::archive_entry_uid(header)),
                  .gid = static_cast<std::uint32_t>(::archive_entry_gid(header)),
                  .modified = {::archive_entry_mtime(header), ::archive_entry_mtime_nsec(header)}}};
  const mode_t type = ::archive_entry_filetype(header);
  if (const char* target = ::archive_entry_hardlink(header)) {
    entry.kind = Kind::hard_link;
    entry.target = join(split_member(target), "/");
  } else if (const char* text = ::archive_entry_symlink(header);
             type == S_IFLNK && text != nullptr) {
    entry.kind = Kind::symlink;
    entry.target = text;
  } else if (type == S_IFREG || type == S_IFDIR) {
    entry.kind = type == S_IFREG ? Kind::file : Kind::directory;
  } else if (type == S_IFIFO) {
    entry.kind = Kind::fifo;
  } else {
    return std::nullopt;
  }
  return entry;
}

/// Leaves and enters directories until `current` is `wanted`.
void move_to(Writer& writer, Names& current, const Names& wanted) {
  const auto shared = std::ranges::mismatch(current, wanted).in1 - current.begin();
  for (; std::ssize(current) > shared; current.pop_back()) {
    writer.write({Kind::leave});
  }
  while (current.size() < wanted.size()) {
    current.push_back(wanted[current.size()]);
    writer.write({Kind::directory,
                  current.back(),
                  {.permissions = 0755, .modified = {.tv_nsec = UTIME_NOW}}});
  }
}

void read_content(const Archive& tar, Writer& writer, std::uint64_t size) {
  const void* block = nullptr;
  std::size_t length = 0;
  la_int64_t offset = 0;
  for (int result = 0;
       (result = ::archive_read_data_block(tar.get(), &block, &length, &offset)) != ARCHIVE_EOF;) {
    check_archive(tar, result);
    const std::string_view bytes(static_cast<const char*>(block), length);
    for (std::size_t done = 0; done < length; done += chunk_size) {
      writer.write_data(offset + done, bytes.substr(done, chunk_size));
    }
  }
  writer.end_file(size);
}

void unpack(Writer& writer) {
  std::string buffer(chunk_size, '\0');
  const Archive tar(::archive_read_new(), ::archive_read_free);
  check_archive(tar, ::archive_read_support_format_tar(tar.get()));
  check_archive(tar, ::archive_read_support_filter_gzip(tar.get()));
  check_archive(tar, ::archive_read_open(tar.get(), buffer.data(), nullptr, read_stdin, nullptr));
  writer.write({Kind::directory, "."});
  Names current;
  archive_entry* header = nullptr;
  for (int result = 0; (result = ::archive_read_next_header(tar.get(), &header)) != ARCHIVE_EOF;) {
    check_archive(tar, result);
    const Names path = split_member(::archive_entry_pathname(header));
    const auto entry = path.empty() ? std::nullopt : entry_for(header, path.back());
    if (!entry) {
      continue;
    }
    move_to(writer, current, {path.begin(), path.end() - 1});
    writer.write(*entry);
    if (entry->kind == Kind::directory) {
      current = path;
    } else if (entry->kind == Kind::file) {
      read_content(tar, writer, ::archive_entry_size(header));
    }
  }
  move_to(writer, current, {});
  writer.write({Kind::leave});
  writer.write({Kind::end});
}

}  // namespace
}  // namespace hutch::copy

int main(int argc, char** argv) {
  using namespace hutch;
  const Channel caller(Fd(helper_channel_fd), "the caller");
  try {
    if (argc == 2) {
      confine_parser({standard_output, caller.fd(), copy::tar_stream});
      copy::Reader reader(copy::tar_stream);
      copy::pack(reader, argv[1]);
    } else {
      confine_parser({standard_input, caller.fd(), copy::tar_stream});
      copy::Writer writer(copy::tar_stream);
      copy::unpack(writer);
    }
    caller.send(copy::TarDone{});
    return 0;
  } catch (const std::exception&) {
    caller.send_error(current_error());
    return 1;
  }
}
