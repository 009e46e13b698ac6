#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/fd.hpp"
#include "images/format/manifest.hpp"
#include "images/jobs/progress.hpp"
#include "images/registry/registry.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

/// Fetches blobs into temporary files, in order and several at a time. The first failure ends all
/// of them, as does the end of this object.
class Downloads {
 public:
  struct Item {
    Descriptor blob;
    /// It must be empty, readable and writable.
    Fd file;
  };

  Downloads(const Registry& registry, Progress& progress, std::vector<Item> items);
  ~Downloads() { stop_.request_stop(); }

  /// Reads a blob while it downloads. Call it once for each item. The result owns the file.
  std::unique_ptr<Source> open(std::size_t item);
  /// Ends all downloads, and makes each reader fail.
  void cancel();
  /// Goes by the first bytes that were read of it, whatever its manifest says.
  [[nodiscard]] bool is_gzip(std::size_t item) const { return starts_[item] == gzip_start; }

 private:
  class BlobReader;
  static constexpr std::string_view gzip_start = "\x1f\x8b\x08";

  void work();
  void end_with(std::exception_ptr error);
  void download(const Registry::Session& session, std::size_t item);
  /// Waits until more than `position` bytes are there, and returns how many are.
  std::uint64_t await_beyond(std::size_t item, std::uint64_t position);

  const Registry& registry_;
  Progress& progress_;
  std::vector<Descriptor> blobs_;
  /// Each is taken by its one user, so a file is freed when it has been written and read.
  std::vector<Fd> files_to_write_;
  std::vector<Fd> files_to_read_;
  std::vector<std::string> starts_;
  std::atomic<std::size_t> started_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::uint64_t> arrived_;
  std::exception_ptr error_;

  std::stop_source stop_;
  std::vector<std::jthread> threads_;
};

}  // namespace hutch::images
