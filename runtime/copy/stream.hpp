#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <ctime>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/io.hpp"

// What the two halves of a copy send each other. Unlike a tar it holds no paths: an entry has one
// name and lies in the directory that was last entered, so none can point out of the tree.
namespace hutch::copy {

inline constexpr std::size_t max_stream_depth = 512;
inline constexpr std::size_t chunk_size = 256 << 10;

/// `directory` enters a directory and `leave` ends it. `end` closes the stream, which holds one
/// tree. The numbers are part of the wire format. A stream never holds a `device_or_socket`.
enum class Kind : std::uint32_t {
  end,
  directory,
  leave,
  file,
  symlink,
  hard_link,
  fifo,
  device_or_socket
};

/// This is sent byte for byte, and the other half may belong to an older release.
struct Attributes {
  std::uint32_t permissions = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  /// This is 1 if a later `hard_link` may lead to this file.
  std::uint32_t linked = 0;
  timespec modified{};
  /// The size that a file had when it was opened.
  std::uint64_t size = 0;
};

/// What an entry was read from. It is valid until the walk leaves the entry.
struct Original {
  BorrowedFd directory;
  /// This is open for a directory, and for a regular file whose content is to be copied.
  BorrowedFd file;
  struct stat status {};
};

struct Entry {
  Kind kind = Kind::end;
  /// The receiver ignores the name of the top entry, and chooses one itself.
  std::string name;
  Attributes attributes;
  /// A symlink's text, or the path of a hard link's file below the top.
  std::string target;
  /// This is null in an entry from a stream, which therefore has no xattrs and no access time.
  const Original* original = nullptr;
};

class Writer {
 public:
  explicit Writer(BorrowedFd socket) : socket_(socket) {}

  /// An entry of the kind `end` also flushes the buffer.
  void write(const Entry& entry);
  /// Writes at most `chunk_size` bytes of the current file.
  void write_data(std::uint64_t offset, std::string_view data);
  /// Returns room for `chunk_size` bytes, which `write_buffered` then sends without copying them.
  std::span<char> next_buffer();
  void write_buffered(std::uint64_t offset, std::size_t size);
  void end_file(std::uint64_t size) { write_data(size, {}); }

 private:
  void append(std::string_view bytes);
  void flush();

  BorrowedFd socket_;
  std::string buffer_;
  /// Pages reach the socket through this.
  std::optional<Pipe> pipe_;
  /// A ring that is larger than what the socket holds, so each byte has been read before it is
  /// overwritten. It is not on the heap, which would reuse pages that the socket still refers to.
  std::shared_ptr<char> ring_;
  std::size_t ring_size_ = 0;
  std::size_t ring_position_ = 0;
};

/// Validates all that it reads, since the writer may be hostile.
class Reader {
 public:
  explicit Reader(BorrowedFd socket) : socket_(socket) {}

  Entry read();

  struct Data {
    std::uint64_t offset;
    /// These last until the next call. At the file's end there are none, and `offset` is its size.
    std::string_view bytes;
  };
  Data read_data();

 private:
  std::string_view take(std::size_t count);

  BorrowedFd socket_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t depth_ = 0;
  bool started_ = false;
  std::uint64_t position_ = 0;
};

}  // namespace hutch::copy
