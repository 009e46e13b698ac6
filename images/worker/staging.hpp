#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "images/catalog.hpp"
#include "images/layer/ingest.hpp"
#include "images/scratch.hpp"

namespace hutch::images {

/// A scratch directory with the store's layout, where new layers and configs wait until all are
/// whole. Each lookup tries that directory first, and then the store.
class Staging {
 public:
  explicit Staging(const Catalog& catalog);

  [[nodiscard]] BorrowedFd fd() const { return scratch_.fd(); }
  [[nodiscard]] std::string path() const;

  /// Returns true if the layer is there, with the means to write its tar.
  [[nodiscard]] bool has_files_and_tar(const Digest& chain_id, const Digest& diff_id) const;
  [[nodiscard]] std::optional<std::uint64_t> size_of(const Digest& diff_id) const;
  /// These two take a stack of layers that are all there, lowest first.
  [[nodiscard]] std::vector<Fd> open_layers(std::span<const Digest> diff_ids) const;
  [[nodiscard]] std::vector<std::string> layer_paths(std::span<const Digest> diff_ids) const;

  /// Returns true if the store has noted that the layer is damaged, and no other copy is staged.
  [[nodiscard]] bool is_damaged(const Digest& chain_id) const {
    return damaged_.contains(chain_id);
  }
  /// Returns true unless the layer's files are known to be damaged somewhere, and none are staged.
  [[nodiscard]] bool seems_whole(const Digest& diff_id) const;

  /// Takes the layer's files and its split, unless there is a whole copy already. Both paths are
  /// absolute or in the scratch directory.
  void add_layer(const Digest& chain_id, const IngestedLayer& layer, const std::string& files,
                 const std::string& split);
  void add_config(const Digest& id, std::string_view config) const;
  [[nodiscard]] bool has_new_layers() const { return has_new_layers_; }

  /// When this returns, all that was added is in the store, and survives a power cut.
  void move_to_store();

 private:
  [[nodiscard]] Fd try_open(const char* area, const Digest& key) const;
  void write_file(const char* area, const Digest& key, std::string_view content) const;
  void sync() const;
  void move_area(const char* area) const;
  void replace_damaged_layers() const;

  const Catalog& catalog_;
  Scratch scratch_;
  bool has_new_layers_ = false;
  /// The diff ids of the layers whose files were added.
  std::set<Digest> staged_;
  /// Diff ids by chain id, as noted when this began. A layer moves to `mended_` when it is added.
  std::map<Digest, Digest> damaged_;
  std::vector<Digest> mended_;
};

}  // namespace hutch::images
