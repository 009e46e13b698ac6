#pragma once

#include <memory>

#include "images/stream/source.hpp"

namespace hutch::images {

/// The content of a stream that is plain or in gzip, zstd, xz or bzip2. Its first bytes decide,
/// since names and media types often lie.
class DecompressedSource final : public Source {
 public:
  explicit DecompressedSource(Source& input);

  [[nodiscard]] bool was_compressed() const { return decoder_ != nullptr; }
  std::string_view next() override { return decoder_ ? decoder_->next() : input_.next(); }

 private:
  PeekedSource input_;
  std::unique_ptr<Source> decoder_;
};

}  // namespace hutch::images
