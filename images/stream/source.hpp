#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace hutch::images {

/// This is large enough to make system calls rare, and small enough to stay in a core's cache.
inline constexpr std::size_t chunk_size = std::size_t{256} << 10;

/// A stream of bytes. The stages of a pipeline are sources that borrow the one before them.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// Returns the next bytes, which are valid until the next call. The result is empty at the end.
  virtual std::string_view next() = 0;
  /// Like `next`. A source that produces its bytes may put them in `room`, which saves a copy.
  virtual std::string_view next_in(std::span<char> /*room*/) { return next(); }
  /// Skips up to `count` bytes if that is cheaper than reading them, and returns how many.
  virtual std::uint64_t skip(std::uint64_t /*count*/) noexcept { return 0; }
};

/// What is left to read of a file, pipe or socket.
class StreamSource final : public Source {
 public:
  explicit StreamSource(BorrowedFd stream) : stream_(stream) {}
  std::string_view next() override;

 private:
  BorrowedFd stream_;
  std::vector<char> buffer_ = std::vector<char>(chunk_size);
};

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// A part of a regular file. It neither uses nor moves the file's position.
class FileSource final : public Source {
 public:
  explicit FileSource(Fd file);
  FileSource(Fd file, Extent extent) : file_(std::move(file)), left_(extent) {}

  std::string_view next() override;
  std::uint64_t skip(std::uint64_t count) noexcept override;
  [[nodiscard]] BorrowedFd fd() const { return file_; }
  [[nodiscard]] std::uint64_t bytes_left() const { return left_.size; }
  /// Call this when the file has grown.
  void extend(std::uint64_t count) { left_.size += count; }

 private:
  Fd file_;
  Extent left_;
  /// It grows on demand, since most files of a layer are small.
  std::vector<char> buffer_;
};

/// Shows each chunk to `observer` on its way.
class ObservedSource final : public Source {
 public:
  using Observer = std::function<void(std::string_view)>;

  ObservedSource(Source& input, Observer observer)
      : input_(input), observer_(std::move(observer)) {}
  std::string_view next() override;

 private:
  Source& input_;
  Observer observer_;
};

/// Reads the start of `input` at once, and then gives all of it.
class PeekedSource final : public Source {
 public:
  PeekedSource(Source& input, std::size_t count);

  /// Returns at least `count` bytes, unless the stream is shorter.
  [[nodiscard]] std::string_view start() const { return start_; }
  std::string_view next() override;

 private:
  Source& input_;
  std::string start_;
  bool start_given_ = false;
};

/// Takes a source's bytes in pieces of the caller's choice.
class ByteReader {
 public:
  explicit ByteReader(Source& input) : input_(input) {}

  /// Returns the next byte without taking it, or `std::nullopt` at the end.
  std::optional<char> peek();
  /// The result is valid until the next call, and is empty only at the end or if `count` is 0.
  std::string_view take_up_to(std::uint64_t count);

 private:
  Source& input_;
  std::string_view pending_;
};

/// Throws if the source has more than `limit` bytes.
std::string read_all(Source& source, std::size_t limit);
/// Reads to the end, so that the stages that verify the stream see all of it.
void drain(Source& source);

}  // namespace hutch::images
