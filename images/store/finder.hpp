#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hutch/images.hpp"
#include "images/catalog.hpp"

namespace hutch::images {

struct Found {
  const Catalog* catalog;
  Record record;
  /// The canonical name that it was found by. Empty if it was found by id.
  std::string name;
};

/// Looks through a store and then its read-only stores. A name in one hides it in the later ones.
class Finder {
 public:
  Finder(const StoreDirectory& store, const std::vector<std::string>& read_only_stores);

  /// Returns the catalog of the writable store.
  [[nodiscard]] const Catalog& own() const { return catalogs_.front(); }
  [[nodiscard]] const std::vector<Catalog>& catalogs() const { return catalogs_; }

  /// Looks by id, then by name, then by a unique prefix of an id.
  [[nodiscard]] std::optional<Found> try_find(const std::string& image) const;
  [[nodiscard]] Found find(const std::string& image) const;
  /// Throws if the store has this name, but not the image that it stands for.
  void refuse_dangling_name(const std::string& image) const;
  /// Finds the image that a build step made.
  [[nodiscard]] std::optional<Found> try_find_result(const Digest& step) const;

  [[nodiscard]] ImageInfo describe(const Found& found) const;
  /// Lists the newest first, and leaves out the unnamed results of intermediate build steps.
  [[nodiscard]] std::vector<ImageInfo> list() const;

 private:
  using NamesById = std::map<Digest, std::vector<std::string>>;

  [[nodiscard]] std::optional<Found> by_id(const Digest& id) const;
  [[nodiscard]] std::optional<Found> by_name(const std::string& name) const;
  [[nodiscard]] std::optional<Found> by_prefix(std::string_view digits) const;
  [[nodiscard]] NamesById names_by_id() const;
  [[nodiscard]] ImageInfo describe(const Found& found, const NamesById& names) const;

  std::vector<Catalog> catalogs_;
};

/// Returns true for "sha256:..." and for 64 hex digits, which no registry can supply.
bool is_image_id(std::string_view image);

}  // namespace hutch::images
