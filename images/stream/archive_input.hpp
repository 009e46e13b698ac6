#pragma once

#include <archive.h>

#include <exception>
#include <memory>
#include <string>

#include "images/stream/source.hpp"

namespace hutch::images {

/// A libarchive reader that is fed from a Source. Exceptions do not pass through the library.
class ArchiveInput {
 public:
  explicit ArchiveInput(Source& source);
  ArchiveInput(const ArchiveInput&) = delete;
  ArchiveInput& operator=(const ArchiveInput&) = delete;

  [[nodiscard]] archive* get() const { return archive_.get(); }
  /// Call it when the formats and filters have been chosen. Returns libarchive's status.
  int open();

  [[nodiscard]] bool source_ended() const { return source_ended_; }
  /// Returns why the last call failed. If the source failed, this throws its error instead.
  [[nodiscard]] std::string failure() const;

 private:
  static la_ssize_t read(archive* reader, void* self, const void** data) noexcept;
  static la_int64_t skip(archive* reader, void* self, la_int64_t count) noexcept;

  Source& source_;
  bool source_ended_ = false;
  std::exception_ptr source_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace hutch::images
