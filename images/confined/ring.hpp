#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <thread>
#include <utility>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "images/stream/source.hpp"

// A stream from one process to another, through slots of shared memory. A pipe would copy each byte
// once more, and allocate a page for it. A socket beside the memory says when a slot is filled and
// when it is free again, and carries the writer's error.
namespace hutch::images {

struct RingEnd {
  Fd socket;
  Fd memory;

  /// Takes the next two descriptors of `message`.
  static RingEnd take_from(Message& message) { return {message.take_fd(), message.take_fd()}; }
};

struct Ring {
  RingEnd read;
  RingEnd write;
};
Ring make_ring();

struct RingSlots;
using MappedSlots = std::unique_ptr<RingSlots, void (*)(RingSlots*)>;

class RingWriter {
 public:
  /// `on_send` sees the bytes of each slot where they are, just before the reader may.
  explicit RingWriter(RingEnd end, ObservedSource::Observer on_send = {});

  [[nodiscard]] BorrowedFd fd() const { return channel_.fd(); }

  /// Runs `work`, which writes, and then ends the stream: with its error, if it throws one.
  /// Returns whether the whole stream was sent.
  bool fill(const std::function<void()>& work) noexcept;
  /// The reader sees the bytes once they fill a slot, or after `flush`.
  void write(std::string_view data);
  /// Writes all of a source in the same way.
  void write(Source& source);
  void flush();
  /// Ends the stream, for a writer that reports its errors elsewhere and so does not use `fill`.
  void finish();

 private:
  /// Waits for a free slot, and returns its unused part.
  std::span<char> room();
  void advance(std::size_t count);

  Channel channel_;
  MappedSlots slots_;
  ObservedSource::Observer on_send_;
  std::size_t sent_ = 0;
  std::size_t freed_ = 0;
  std::size_t used_ = 0;
};

/// The writer may be hostile, and can change the bytes that `next` has returned. So a caller copies
/// what it is going to check.
class RingReader final : public Source {
 public:
  /// `writer` names the other end in errors, and must be a literal.
  RingReader(RingEnd end, std::string_view writer);

  [[nodiscard]] BorrowedFd fd() const { return channel_.fd(); }
  std::string_view next() override;

 private:
  void free_slot() const;

  Channel channel_;
  MappedSlots slots_;
  std::size_t taken_ = 0;
  bool ended_ = false;
};

/// Reads a source into a ring, on a thread of its own.
class Pump {
 public:
  Pump(Source& source, RingWriter ring);
  Pump(const Pump&) = delete;
  Pump& operator=(const Pump&) = delete;
  ~Pump() { join(); }

  /// Call this if the reader has failed. Throws the source's own error, if that was the cause.
  void stop();
  /// Call this when the reader says that it is done. Throws unless it was sent the whole source.
  void finish();

 private:
  std::string_view read_source();
  void join() noexcept;

  Source& source_;
  RingWriter ring_;
  std::exception_ptr source_error_;
  bool sent_all_ = false;
  std::thread thread_;
};

}  // namespace hutch::images
