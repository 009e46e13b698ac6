#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "images/build/file_owner.hpp"
#include "images/build/mode_change.hpp"
#include "images/build/sources.hpp"
#include "images/build/walk.hpp"
#include "images/confined/launcher.hpp"
#include "images/layer/stack.hpp"
#include "images/layer/writer.hpp"
#include "images/stream/source.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// Puts the sources of one COPY or ADD into the empty top of a stack, by BuildKit's rules. Links in
/// the destination are followed, within the stack. Below it, none is.
class Placer {
 public:
  using Fill = std::function<void(SparseFile&)>;

  Placer(const LayerStack& stack, const Placement& placement, Warnings& warnings);

  /// Takes the entries of a walk. `fill` is called for one that has content.
  void add(const SourceEntry& entry, const Metadata& metadata, const Fill& fill);
  /// Adds a source that is one regular file.
  void add_file(const std::string& name, const Metadata& metadata, const Fill& fill);
  /// Unpacks a source into the destination. Returns false if it is no archive.
  bool try_add_archive(const Launcher& launcher, Source& stream);

  /// Makes the destination a directory, unless it is one. Returns whether it had to.
  bool enter_destination();
  /// Replaces the metadata of that directory.
  void describe_destination(const Metadata& metadata);
  void finish() { writer_.finish(); }

 private:
  /// Returns whether the last one was missing.
  bool make_directories(const Path& path);
  [[nodiscard]] Metadata destination_metadata();
  [[nodiscard]] Metadata with_flags(Metadata metadata) const;
  /// Returns where something that is no directory goes. `below` is as in `SourceEntry::path`.
  Path place_file(const Path& below, const std::string& name);
  void add_directory(const SourceEntry& entry, const Metadata& metadata);
  /// Returns what the image has there already.
  std::optional<MergedEntry> find_existing(std::size_t depth, const std::string& name);
  [[nodiscard]] Path in_destination(const Path& below) const;

  /// With --link, this has only the top.
  std::optional<LayerStack> top_alone_;
  const LayerStack& visible_;
  Warnings& warnings_;
  LayerWriter writer_;

  Path destination_;
  bool is_directory_wanted_;
  std::optional<FileOwner> owner_;
  ModeChange mode_;
  /// What the image has in the destination, once that is a directory, and in each directory from
  /// there down to the current entry.
  std::vector<MergedDirectory> existing_;
};

}  // namespace hutch::images
