#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "runtime/copy/page_pipe.hpp"

// What the two halves of a copy send each other. Unlike a tar it holds no paths: an entry has one
// name and lies in the directory that was last entered, so none can point out of the tree.
namespace hutch::copy {

inline constexpr std::size_t deepest_nesting = 512;
inline constexpr std::size_t chunk_size = 256 << 10;

/// `directory` enters one and `leave` ends it. `end` closes the stream, which holds one tree.
enum class Kind : std::uint32_t { end, directory, leave, file, symlink, hard_link, fifo };

struct Attributes {
  std::uint32_t permissions = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  /// A later `hard_link` may lead to this file.
  std::uint32_t linked = 0;
  timespec modified{};
  /// Of a file, when it was opened.
  std::uint64_t size = 0;
};

struct Entry {
  Kind kind = Kind::end;
  /// The top entry's means nothing: the receiver names it.
  std::string name;
  Attributes attributes;
  /// A symlink's text, or the path of a hard link's file below the top.
  std::string target;
};

/// A piece of a file. What no piece covers is a hole. The last is empty, at the file's end.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

class Writer {
 public:
  explicit Writer(BorrowedFd socket) : socket_(socket) {}

  /// An entry of the kind `end` flushes.
  void write(const Entry& entry);
  /// At most `chunk_size` bytes of the last file.
  void write_data(std::uint64_t offset, std::string_view data);
  /// As `write_data`, with the file's own pages, of which `left` bytes are still to be sent.
  /// Returns how many it lent. That is none near the end, so that the reader has taken all lent
  /// pages by the time that the rest is written, and no later change to the file can reach it.
  std::size_t lend_pages(BorrowedFd file, off_t offset, std::size_t left);
  void end_file(std::uint64_t size) { write_data(size, {}); }

 private:
  void append(std::string_view bytes);
  void flush();
  /// The most that can have been written and not yet read.
  [[nodiscard]] std::size_t capacity() const;

  BorrowedFd socket_;
  std::string buffer_;
  std::optional<PagePipe> pages_;
};

/// Checks all that it reads: the writer may be hostile.
class Reader {
 public:
  explicit Reader(BorrowedFd socket) : socket_(socket) {}

  Entry read();

  struct Data {
    std::uint64_t offset;
    /// Valid until the next call. Empty at the end of the file, whose size `offset` then is.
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
