#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "images/build/ownership.hpp"
#include "images/confined/launcher.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/source.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// This many of a stream's first bytes tell `may_be_archive` enough.
inline constexpr std::size_t archive_start_size = 512;
/// Rules out nearly all that is neither compressed nor a tar, without starting a parser.
bool may_be_archive(std::string_view start);

struct Extraction {
  /// Returns the stack to write to, as if that were "/". It is called once the stream has turned
  /// out to be an archive. The metadata of the stack's root is then lost.
  std::function<LayerStack()> open_target;
  /// Replaces the entries' own.
  std::optional<FileOwner> owner{};
  /// Otherwise, a stream is no archive unless it begins with an entry.
  bool must_be_archive = false;
};

/// Unpacks a tar, compressed or not, which confined processes decode and parse. Returns false if
/// the stream is no archive, and then a part of it has been read.
bool extract_archive(const Launcher& launcher, Source& stream, const Extraction& extraction,
                     Warnings& warnings);

}  // namespace hutch::images
