#pragma once

#include <optional>

#include "images/confined/launcher.hpp"
#include "images/confined/ring.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {

/// Like `DecompressedSource`, but the decoder runs in a confined process. Another thread reads
/// `input` until the stream ends or this is destroyed. The decoder can still change the bytes that
/// `next` has returned, so a caller must hash a copy.
class ConfinedDecompressor final : public Source {
 public:
  ConfinedDecompressor(const Launcher& launcher, Source& input);

  [[nodiscard]] bool was_compressed() const { return pump_.has_value(); }
  std::string_view next() override;

 private:
  PeekedSource input_;
  std::optional<Pump> pump_;
  std::optional<RingReader> output_;
  std::optional<TaskProcess> decoder_;
};

}  // namespace hutch::images
