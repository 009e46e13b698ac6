#pragma once

#include <exception>
#include <thread>

#include "images/confined/ring.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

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
