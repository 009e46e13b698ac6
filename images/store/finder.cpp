#include "images/store/finder.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "images/reference.hpp"
#include "images/store/remote_copies.hpp"

namespace hutch::images {
namespace {

/// Shorter words, such as "db", are too likely to be meant as names.
constexpr std::size_t shortest_prefix = 4;

std::string_view without_algorithm(std::string_view id) {
  return id.starts_with(Digest::prefix) ? id.substr(Digest::prefix.size()) : id;
}

}  // namespace

bool is_image_id(std::string_view image) {
  return is_lower_hex(without_algorithm(image)) &&
         (image.starts_with(Digest::prefix) || image.size() == Digest::hex_size);
}

Finder::Finder(const StoreDirectory& store, const std::vector<std::string>& read_only_stores) {
  catalogs_.push_back(Catalog::open(store));
  for (const std::string& path : read_only_stores) {
    catalogs_.push_back(Catalog::open_read_only(path));
  }
}

std::optional<Found> Finder::by_id(const Digest& id) const {
  for (const Catalog& catalog : catalogs_) {
    if (auto record = catalog.record(id)) {
      return Found{&catalog, std::move(*record)};
    }
  }
  return std::nullopt;
}

std::optional<Found> Finder::by_name(const std::string& name) const {
  for (const Catalog& catalog : catalogs_) {
    const auto id = catalog.id_of(name);
    if (auto found = id ? by_id(*id) : std::nullopt) {
      found->name = name;
      return found;
    }
  }
  return std::nullopt;
}

std::optional<Found> Finder::by_prefix(std::string_view digits) const {
  if (const auto whole = Digest::try_from_hex(digits)) {
    return by_id(*whole);
  }
  if (digits.size() < shortest_prefix || !is_lower_hex(digits)) {
    return std::nullopt;
  }
  std::set<Digest> matches;
  for (const Catalog& catalog : catalogs_) {
    for (const Digest& id : catalog.keys_in(area::records)) {
      if (id.hex().starts_with(digits)) {
        matches.insert(id);
      }
    }
  }
  if (matches.size() > 1) {
    fail(ErrorCode::invalid_argument, "{} images have an id that starts with {}; give more digits",
         matches.size(), quote(digits));
  }
  return matches.empty() ? std::nullopt : by_id(*matches.begin());
}

std::optional<Found> Finder::try_find(const std::string& image) const {
  if (is_image_id(image)) {
    return by_prefix(without_algorithm(image));
  }
  const std::string name = canonical_name(image);
  auto found = by_name(name);
  return found || own().has_name(name) ? found : by_prefix(image);
}

void Finder::refuse_dangling_name(const std::string& image) const {
  if (is_image_id(image) || !own().has_name(canonical_name(image)) || try_find(image)) {
    return;
  }
  const std::optional<Digest> id = own().id_of(canonical_name(image));
  fail(ErrorCode::not_found, "the name {} {}, or remove the name with 'hutch rmi'", quote(image),
       id ? fmt::format("stands for the image {}, which this store lacks; pass the --image-store "
                        "that has it",
                        id->brief())
          : "is damaged; tag or pull its image again");
}

Found Finder::find(const std::string& image) const {
  auto found = try_find(image);
  if (!found) {
    refuse_dangling_name(image);
    fail(ErrorCode::not_found, "the store has no image {}; 'hutch images' lists those that it has",
         quote(image));
  }
  return std::move(*found);
}

std::optional<Found> Finder::try_find_result(const Digest& step) const {
  for (const Catalog& catalog : catalogs_) {
    const auto id = catalog.result_of(step);
    if (auto found = id ? by_id(*id) : std::nullopt; found && !found->record.damaged) {
      return found;
    }
  }
  return std::nullopt;
}

Finder::NamesById Finder::names_by_id() const {
  std::map<std::string, Digest> visible;
  for (const Catalog& catalog : catalogs_) {
    visible.merge(catalog.names());
  }
  NamesById names;
  for (const auto& [name, id] : visible) {
    names[id].push_back(name);
  }
  return names;
}

ImageInfo Finder::describe(const Found& found, const NamesById& names) const {
  const auto named = names.find(found.record.id);
  std::vector<std::string> layers;
  std::ranges::transform(found.record.diff_ids, std::back_inserter(layers), &Digest::text);
  ImageInfo image{.id = found.record.id.text(),
                  .names = named != names.end() ? named->second : std::vector<std::string>(),
                  .platform = found.record.platform.text(),
                  .created = found.record.created,
                  .size = found.record.size,
                  .read_only = found.catalog != &own(),
                  .damaged = found.record.damaged,
                  .labels = found.record.config.labels,
                  .layers = std::move(layers)};
  image.digests = repository_digests(*found.catalog, found.record.id, image.names);
  return image;
}

ImageInfo Finder::describe(const Found& found) const {
  return describe(found, names_by_id());
}

std::vector<ImageInfo> Finder::list() const {
  std::set<Digest> ids;
  std::set<Digest> intermediate;
  for (const Catalog& catalog : catalogs_) {
    intermediate.merge(catalog.intermediate_images());
    std::ranges::copy(catalog.keys_in(area::records), std::inserter(ids, ids.end()));
  }
  const NamesById names = names_by_id();
  std::vector<ImageInfo> images;
  for (const Digest& id : ids) {
    if (const auto found = by_id(id); found && (names.contains(id) || !intermediate.contains(id))) {
      images.push_back(describe(*found, names));
    }
  }
  // The texts do not sort as the times do, since they may have any zone and any fraction.
  std::ranges::stable_sort(images, std::greater(),
                           [](const ImageInfo& image) { return try_parse_rfc3339(image.created); });
  return images;
}

}  // namespace hutch::images
