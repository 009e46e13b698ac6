#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "images/layer/ingest.hpp"
#include "images/stream/source.hpp"
#include "images/worker/handlers.hpp"

namespace hutch::images {

/// A layer's tar, compressed or not.
struct Blob {
  std::unique_ptr<Source> source;
  /// These two describe the bytes before decompression. A size of 0 means that it is unknown.
  std::optional<Digest> digest;
  std::uint64_t size = 0;
  /// See `ExpectedLayer`.
  bool is_plain = false;
  /// Makes a read fail that is waiting for bytes. Another thread calls it.
  std::function<void()> cancel;
};

/// Unpacks several layers of a stack at once, and finishes them lowest first. Most layers never
/// look at those below. One that does, for a whiteout or a parent that it lacks, waits for them.
///
/// The destructor abandons those that are not finished.
class Unpacking {
 public:
  struct Layer {
    Blob blob;
    std::optional<Digest> diff_id;
    /// An empty directory, and an empty file.
    Fd directory;
    Fd split;
    /// Begins the message of a failure, unless it is empty.
    std::string label;
    /// These run on the caller's thread, once all earlier layers are finished.
    std::function<std::vector<Fd>()> open_lower;
    std::function<void(const IngestedLayer&)> on_finish;
  };

  Unpacking(const Context& context, OverlayAttributes attributes);
  Unpacking(const Unpacking&) = delete;
  Unpacking& operator=(const Unpacking&) = delete;
  ~Unpacking();

  // Both throw the failure of the lowest layer that has one.

  /// Waits if enough layers are under way.
  void add(Layer layer);
  /// Returns the diff id of the last layer, if there was one.
  std::optional<Digest> finish();

 private:
  struct Job;

  Digest finish_lowest();
  IngestedLayer ingest(Job& job, const LayerStack& stack) const;

  const Context& context_;
  OverlayAttributes attributes_;
  std::atomic<bool> is_abandoned_ = false;
  std::deque<std::unique_ptr<Job>> jobs_;
};

}  // namespace hutch::images
