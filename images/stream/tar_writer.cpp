#include "images/stream/tar_writer.hpp"

#include <archive_entry.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/error.hpp"

namespace hutch::images {
namespace {

void abandon(archive* writer) {
  ::archive_write_fail(writer);
  ::archive_write_free(writer);
}

}  // namespace

TarWriter::TarWriter() : archive_(::archive_write_new(), abandon) {
  if (!archive_) {
    throw std::bad_alloc();
  }
  archive* writer = archive_.get();
  // SCHILY is the form of extended attributes that Go and GNU tar read.
  if (::archive_write_set_format_pax_restricted(writer) != ARCHIVE_OK ||
      ::archive_write_set_options(writer, "xattrheader=SCHILY") != ARCHIVE_OK ||
      ::archive_write_set_bytes_per_block(writer, chunk_size) != ARCHIVE_OK ||
      ::archive_write_set_bytes_in_last_block(writer, 1) != ARCHIVE_OK) {
    fail_writing();
  }
}

TarWriter::TarWriter(BorrowedFd output) : TarWriter() {
  if (::archive_write_open_fd(archive_.get(), output.get()) != ARCHIVE_OK) {
    fail_writing();
  }
}

TarWriter::TarWriter(SparseFile& output, std::uint64_t limit) : TarWriter() {
  open([&output, limit](std::string_view bytes) {
    try {
      if (output.size() + bytes.size() > limit) {
        throw system_error(EFBIG, "keep within the limit on a layer's size");
      }
      output.append(bytes);
    } catch (const Error& error) {
      throw system_error(error.error_number(), "write the archive");
    }
  });
}

TarWriter::TarWriter(TarSink& sink) : TarWriter() {
  sink_ = &sink;
  // Without a buffer, libarchive passes content on at the address where it was given.
  if (::archive_write_set_bytes_per_block(archive_.get(), 0) != ARCHIVE_OK) {
    fail_writing();
  }
  open([this](std::string_view bytes) { pass_to_sink(bytes); });
}

void TarWriter::pass_to_sink(std::string_view bytes) const {
  const std::uintptr_t distance = reinterpret_cast<std::uintptr_t>(bytes.data()) -
                                  reinterpret_cast<std::uintptr_t>(content_.data());
  if (distance < content_.size()) {
    sink_->add_content(content_offset_ + distance, bytes);
  } else {
    sink_->add_framing(bytes);
  }
}

void TarWriter::open(std::function<void(std::string_view)> write) {
  write_ = std::move(write);
  const auto callback = [](archive* /*writer*/, void* self, const void* data,
                           std::size_t size) -> la_ssize_t {
    TarWriter& tar = *static_cast<TarWriter*>(self);
    try {
      tar.write_({static_cast<const char*>(data), size});
      return static_cast<la_ssize_t>(size);
    } catch (const std::exception&) {
      tar.write_error_ = std::current_exception();
      return -1;
    }
  };
  if (::archive_write_open(archive_.get(), this, nullptr, callback, nullptr) != ARCHIVE_OK) {
    fail_writing();
  }
}

void TarWriter::add(const TarEntry& entry) {
  add(entry, std::string_view());
}

void TarWriter::add(const TarEntry& entry, std::string_view content) {
  write_header(entry);
  write_content(content);
  end_entry(entry, content.size());
}

void TarWriter::add(const TarEntry& entry, Source& content) {
  write_header(entry);
  std::uint64_t size = 0;
  for (std::string_view chunk = content.next(); !chunk.empty(); chunk = content.next()) {
    write_content(chunk);
    size += chunk.size();
  }
  end_entry(entry, size);
}

void TarWriter::add_sparse(const TarEntry& entry, BorrowedFd file, std::span<const Extent> data) {
  // An empty map would mean that the file has no holes.
  const Extent at_end{entry.size, 0};
  write_header(entry, data.empty() ? std::span(&at_end, 1) : data);
  std::uint64_t position = 0;
  for (const Extent& extent : data) {
    skip_hole(extent.offset - position);
    FileSource part(duplicate(file), extent);
    for (std::string_view chunk = part.next(); !chunk.empty(); chunk = part.next()) {
      write_content(chunk);
    }
    position = extent.offset + extent.size;
  }
  skip_hole(entry.size - position);
}

// libarchive wants to be handed the bytes of a hole, though it does not look at them.
void TarWriter::skip_hole(std::uint64_t size) {
  static const std::string zeros(chunk_size, '\0');
  for (; size > 0; size -= std::min<std::uint64_t>(size, zeros.size())) {
    write_content(std::string_view(zeros).substr(0, size));
  }
}

void TarWriter::finish() {
  if (::archive_write_close(archive_.get()) != ARCHIVE_OK || write_error_) {
    fail_writing();
  }
}

void TarWriter::write_header(const TarEntry& entry, std::span<const Extent> data) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> owner(::archive_entry_new(),
                                                                       ::archive_entry_free);
  archive_entry* header = owner.get();
  if (header == nullptr) {
    throw std::bad_alloc();
  }
  const Metadata& metadata = entry.metadata;
  ::archive_entry_copy_pathname(header, entry.path.c_str());
  ::archive_entry_set_mode(header, metadata.mode);
  ::archive_entry_set_uid(header, metadata.uid);
  ::archive_entry_set_gid(header, metadata.gid);
  ::archive_entry_set_mtime(header, metadata.modified.tv_sec, metadata.modified.tv_nsec);
  ::archive_entry_set_size(header, static_cast<la_int64_t>(entry.size));
  ::archive_entry_set_rdev(header, entry.device);
  if (entry.hard_link) {
    ::archive_entry_copy_hardlink(header, entry.hard_link->c_str());
  } else if (S_ISLNK(metadata.mode)) {
    ::archive_entry_copy_symlink(header, entry.symlink_target.c_str());
  }
  for (const auto& [name, value] : metadata.attributes) {
    ::archive_entry_xattr_add_entry(header, name.c_str(), value.data(), value.size());
  }
  for (const Extent& extent : data) {
    ::archive_entry_sparse_add_entry(header, static_cast<la_int64_t>(extent.offset),
                                     static_cast<la_int64_t>(extent.size));
  }
  content_offset_ = 0;
  if (sink_ != nullptr) {
    sink_->begin_entry(entry.path);
  }
  // The warning is for a name that is not ASCII, whose bytes are then written as they are.
  if (::archive_write_header(archive_.get(), header) < ARCHIVE_WARN) {
    fail_writing();
  }
}

void TarWriter::write_content(std::string_view data) {
  content_ = data;
  if (!data.empty() && ::archive_write_data(archive_.get(), data.data(), data.size()) < 0) {
    fail_writing();
  }
  content_offset_ += std::exchange(content_, {}).size();
}

void TarWriter::end_entry(const TarEntry& entry, std::uint64_t content_size) {
  if (content_size != entry.size) {
    fail(ErrorCode::failed, "{} has {} bytes, where {} were expected", quote(entry.path),
         content_size, entry.size);
  }
}

void TarWriter::fail_writing() const {
  if (write_error_) {
    std::rethrow_exception(write_error_);
  }
  if (const int error_number = ::archive_errno(archive_.get()); error_number > 0) {
    throw system_error(error_number, "write the archive");
  }
  const char* reason = ::archive_error_string(archive_.get());
  fail(ErrorCode::failed, "cannot write the archive: {}", reason != nullptr ? reason : "no reason");
}

}  // namespace hutch::images
