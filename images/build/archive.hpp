#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "images/build/file_owner.hpp"
#include "images/confined/launcher.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/source.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// Whether the stream is compressed, or begins with a tar's header. It takes what `is_compressed`
/// does.
bool may_be_archive(std::string_view start);

struct Extraction {
  /// Returns the stack to write to, as if that were "/". It is called once the stream has turned
  /// out to be an archive. The metadata of the stack's root is then lost.
  std::function<LayerStack()> open_target;
  /// Replaces the entries' own.
  std::optional<FileOwner> owner{};
  /// Then it may have no entries.
  bool must_be_archive = false;
  bool needs_end_marker = false;
};

/// Unpacks a tar, compressed or not, which confined processes decode and parse. Returns false if
/// the stream is no archive, and then a part of it has been read.
bool extract_archive(const Launcher& launcher, Source& stream, const Extraction& extraction,
                     Warnings& warnings);

}  // namespace hutch::images
