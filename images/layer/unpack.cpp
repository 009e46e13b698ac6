#include "images/layer/unpack.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/layer/large_ids.hpp"
#include "images/layer/whiteout.hpp"
#include "images/layer/writer.hpp"

namespace hutch::images {
namespace {

/// Docker's AUFS driver left its own bookkeeping in layers.
bool is_aufs_name(std::string_view name) {
  return name.starts_with(".wh..wh.") && name != opaque_marker;
}

void apply_whiteout(const Path& marker, LayerWriter& writer) {
  if (marker.back() == opaque_marker) {
    writer.hide_contents(parent_of(marker));
    return;
  }
  const std::string name = marker.back().substr(whiteout_prefix.size());
  if (name.empty() || name == "." || name == "..") {
    fail(ErrorCode::invalid_argument, "it is a whiteout that names no file");
  }
  writer.hide(parent_of(marker) / name);
}

void copy_content(EntryReader& tar, std::uint64_t size, SparseFile& file, SplitWriter& split) {
  while (const auto block = tar.next_block()) {
    if (block->offset < file.size() || block->offset > size ||
        block->data.size() > size - block->offset) {
      fail(ErrorCode::invalid_argument, "the parts of a sparse file are out of order");
    }
    file.extend_to(block->offset);
    file.append(block->data);
    split.add_content({block->offset, block->data.size()});
  }
  file.extend_to(size);
}

void apply_entry(const TarEntry& entry, EntryReader& tar, LayerWriter& writer, SplitWriter& split) {
  const Path path = parse_path(entry.path);
  const Metadata& metadata = entry.metadata;
  if (std::ranges::any_of(path, is_aufs_name)) {
    return;
  }
  if (!path.empty() && path.back().starts_with(whiteout_prefix)) {
    apply_whiteout(path, writer);
  } else if (entry.hard_link) {
    writer.add_hard_link(path, parse_path(*entry.hard_link));
  } else if (S_ISREG(metadata.mode)) {
    writer.add_file(path, metadata, [&](SparseFile& file) {
      split.select({path_text(writer.current_path() / path.back()), writer.current_inode()});
      copy_content(tar, entry.size, file, split);
    });
  } else if (S_ISDIR(metadata.mode)) {
    writer.add_directory(path, metadata);
  } else if (S_ISLNK(metadata.mode)) {
    writer.add_symlink(path, metadata, entry.symlink_target);
  } else if (S_ISCHR(metadata.mode) || S_ISBLK(metadata.mode) || S_ISFIFO(metadata.mode)) {
    writer.add_node(path, metadata, entry.device);
  } else {
    fail(ErrorCode::invalid_argument, "it has no type that a layer can hold");
  }
}

/// Counts an entry and the parents that it implies, except those it shares with the previous entry.
std::uint64_t count_new_names(std::string_view previous, std::string_view path) {
  const auto before = split(previous, '/');
  const auto names = split(path, '/');
  const auto is_name = [](std::string_view name) { return !name.empty() && name != "."; };
  const auto count = std::count_if(std::ranges::mismatch(before, names).in2, names.end(), is_name);
  return std::clamp<std::uint64_t>(count, 1, limits::path_depth);
}

}  // namespace

void unpack_layer(EntryReader& tar, const LayerStack& stack, Warnings& warnings,
                  const UnpackLimits& limits, const SplitOutput& output) {
  SplitWriter unwanted([](std::string_view /*bytes*/) {});
  SplitWriter& split = output.writer != nullptr ? *output.writer : unwanted;
  LayerWriter writer(stack, warnings, output.replaced);
  LargeIdCollector entries(tar, warnings);
  UnpackLimits left = limits;
  std::string previous;
  while (const auto entry = entries.next_entry()) {
    const std::uint64_t cost = count_new_names(previous, entry->path);
    previous = entry->path;
    if (cost > left.entries) {
      fail(ErrorCode::invalid_argument, "it has more than the limit of {} entries", limits.entries);
    }
    if (entry->size > left.size) {
      fail(ErrorCode::invalid_argument, "its files are larger than the limit of {}",
           format_size(limits.size));
    }
    left.entries -= cost;
    left.size -= entry->size;
    try {
      apply_entry(*entry, entries, writer, split);
    } catch (const Error& error) {
      throw with_context(quote(entry->path.substr(0, 512)), error);
    }
    // An entry that makes no file, such as a whiteout, may have content all the same.
    while (const auto block = tar.next_block()) {
      split.add_bytes(block->data);
    }
  }
  split.finish();
  writer.finish();
  entries.note_in(stack);
}

}  // namespace hutch::images
