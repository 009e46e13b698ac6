#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "images/format/config.hpp"
#include "images/jobs/jobs.hpp"
#include "images/layer/ingest.hpp"
#include "images/layer/kept_tar.hpp"
#include "images/layer/pack.hpp"
#include "images/layer/stack.hpp"
#include "images/stream/source.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/staging.hpp"
#include "images/worker/unpacking.hpp"

namespace hutch::images {

/// Adds images to the store, all or none. It finds or unpacks the layers that they need, and
/// nothing is visible before `publish`.
class Transaction {
 public:
  /// Takes the layer's position in the image.
  using OpenLayer = std::function<Blob(std::size_t)>;

  explicit Transaction(const Context& context);

  /// The caller may keep temporary files here.
  [[nodiscard]] BorrowedFd scratch() const { return staging_.fd(); }
  [[nodiscard]] std::string scratch_path() const { return staging_.path(); }
  /// Returns an unnamed file for reading and writing, which is freed when it is closed.
  [[nodiscard]] Fd make_temporary_file() const;

  /// If this returns true, `add_image` does not ask for that layer.
  [[nodiscard]] bool has_layer(const Digest& diff_id);

  /// Asks for the layers that the stores lack or have found damaged, lowest first, and verifies
  /// them. Without `open_layer`, all must be in a store already.
  Digest add_image(const std::string& config, const OpenLayer& open_layer = {});
  /// Makes an image of `base_config`, whose layers a store has, and a new layer. Fills in the
  /// step's `diff_id`.
  Digest add_derived_image(const std::string& base_config, Blob layer, Step step);

  // These take a stack of layers by their diff ids, lowest first. Each was added in this
  // transaction or is in a store. One that only a read-only store has is copied. After a failure,
  // the transaction can still be used.

  /// Unpacks `blob` onto `below`, and returns its diff id.
  Digest add_layer(std::span<const Digest> below, Blob blob);
  /// Makes a layer of the overlayfs upper directory at the absolute `path`, and returns its diff
  /// id. Nothing may use the directory any more. It is moved into the transaction if that gives the
  /// files that its tar would, and is copied otherwise. The caller deletes what is left at `path`.
  Digest adopt_layer(std::span<const Digest> below, const std::string& path,
                     const PackOptions& options);
  [[nodiscard]] std::vector<Fd> open_layers(std::span<const Digest> diff_ids);
  /// Returns absolute paths for an overlayfs mount, as `Catalog::layer_paths` does. They are valid
  /// until the next `publish`, and a mount that has been made outlasts that.
  [[nodiscard]] std::vector<std::string> layer_paths(std::span<const Digest> diff_ids);

  [[nodiscard]] OverlayAttributes attributes() const { return attributes_; }

  /// Sets `Image::trusted` on an image that was added in this transaction.
  void trust(const Digest& id);

  /// When this returns, all layers and images that were added since the last call survive a power
  /// cut. `images` are their names. Nothing else in a transaction syncs.
  void publish(std::span<const NamedImage> images);
  NamedImage publish(NamedImage image);

 private:
  /// Looks for a layer with this diff id on any parents, and in any store.
  std::optional<KeptTar> find_tar(const Digest& diff_id);
  void learn_chain_ids(std::span<const Digest> diff_ids);

  /// Without `open_layer`, a damaged layer is used as it is, so a sandbox on it can be exported.
  void add_missing_layers(std::span<const Digest> diff_ids, const OpenLayer& open_layer = {});
  Blob open_missing_layer(const Digest& diff_id, std::size_t position, const OpenLayer& open_layer);
  Digest unpack(std::span<const Digest> below, Blob blob);
  /// The result stages the layer when it is finished.
  Unpacking::Layer plan_layer(std::span<const Digest> below, Blob blob);
  [[nodiscard]] Fd create_split(std::span<const Digest> below) const;
  /// Takes the split that was last created on `below`, and the directory at `path`, which is
  /// absolute or in the scratch directory.
  void stage(std::span<const Digest> below, const IngestedLayer& layer, const std::string& path);

  Context context_;
  const Catalog& catalog_;
  Staging staging_;
  OverlayAttributes attributes_;
  std::vector<Record> records_;
  /// By diff id. These layers may or may not exist.
  std::map<Digest, std::set<Digest>> chain_ids_;
  bool has_read_records_ = false;
};

}  // namespace hutch::images
