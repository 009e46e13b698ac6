#include "images/worker/transaction.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "images/layer/ingest.hpp"
#include "images/layer/whiteout.hpp"

namespace hutch::images {
namespace {

/// These are published in this order, so that a layer in the store always has its archive and size.
constexpr std::array staged_areas = {area::sizes, area::archives, area::layers, area::configs};

/// A new layer and its archive have these names until their digests are known.
constexpr const char* new_layer = "new-layer";
constexpr const char* new_archive = "new-archive";

OverlayAttributes choose_attributes(const Catalog& catalog, BorrowedFd scratch) {
  const OverlayAttributes possible = probe_overlay_attributes(scratch);
  const std::optional<OverlayAttributes> recorded = catalog.overlay_attributes();
  if (!recorded) {
    catalog.set_overlay_attributes(possible);
  } else if (recorded == OverlayAttributes::trusted && possible == OverlayAttributes::user) {
    fail(ErrorCode::unsupported,
         "this store's layers were written by the host's root; choose another --root");
  }
  return recorded.value_or(possible);
}

Blob fail_for_lost_archive(std::size_t /*position*/) {
  fail(ErrorCode::failed, "the store has lost its archive; pull or load the image again");
}

}  // namespace

Transaction::Transaction(const Context& context)
    : context_(context),
      catalog_(context.finder.own()),
      scratch_(catalog_),
      attributes_(choose_attributes(catalog_, scratch())) {
  for (const char* area : staged_areas) {
    ensure_directory(scratch(), area, 0700);
  }
}

Fd Transaction::make_temporary_file() const {
  const std::string name = random_hex(16);
  Fd file = open_file(scratch(), name, O_RDWR | O_CREAT | O_EXCL, 0600);
  remove_file(scratch(), name);
  return file;
}

Fd Transaction::try_open(const char* area, const Digest& key) const {
  Fd staged = try_open_file(scratch(), path_in(area, key), O_RDONLY);
  return staged ? std::move(staged) : try_open_file(catalog_.fd(), path_in(area, key), O_RDONLY);
}

Fd Transaction::try_open_archive(const Digest& diff_id) const {
  Fd archive = try_open_file(scratch(), path_in(area::archives, diff_id), O_RDONLY);
  for (const Catalog& catalog : context_.finder.catalogs()) {
    if (!archive) {
      archive = try_open_file(catalog.fd(), path_in(area::archives, diff_id), O_RDONLY);
    }
  }
  return archive;
}

bool Transaction::has_layer(const Digest& diff_id) const {
  return static_cast<bool>(try_open_archive(diff_id));
}

std::optional<std::uint64_t> Transaction::size_of(const Digest& diff_id) const {
  const Fd file = try_open(area::sizes, diff_id);
  return file ? parse_integer<std::uint64_t>(hutch::read_all(file, 32)) : std::nullopt;
}

Digest Transaction::add_image(const std::string& config, const OpenLayer& open_layer) {
  Record record = parse_config(config);
  add_missing_layers(record.diff_ids, open_layer);
  for (const Digest& diff_id : record.diff_ids) {
    record.size += size_of(diff_id).value();
  }
  if (std::ranges::count(records_, record.id, &Record::id) > 0) {
    return record.id;
  }
  // The id covers every byte, so an image that comes back from elsewhere is still the same.
  const std::optional<Found> known = context_.finder.try_find(record.id.text());
  record.trusted = known && known->record.trusted;
  write_file(area::configs, record.id, config);
  return records_.emplace_back(std::move(record)).id;
}

Digest Transaction::add_image(const std::string& config) {
  return add_image(config, fail_for_lost_archive);
}

Digest Transaction::add_derived_image(const std::string& base_config, Blob layer, Step step) {
  const std::vector<Digest> below = parse_config(base_config).diff_ids;
  add_missing_layers(below, fail_for_lost_archive);
  step.diff_id = add_layer(below, std::move(layer), std::nullopt);
  return add_image(extend_config(base_config, step));
}

std::vector<Fd> Transaction::open_layers(const Digest& id) const {
  std::vector<Fd> layers;
  for (const Digest& chain_id : chain_ids(std::ranges::find(records_, id, &Record::id)->diff_ids)) {
    layers.push_back(try_open(area::layers, chain_id));
  }
  return layers;
}

void Transaction::trust(const Digest& id) {
  std::ranges::find(records_, id, &Record::id)->trusted = true;
}

void Transaction::add_missing_layers(std::span<const Digest> diff_ids,
                                     const OpenLayer& open_layer) {
  const std::vector<Digest> chain = chain_ids(diff_ids);
  for (std::size_t position = 0; position < diff_ids.size(); ++position) {
    const Digest& diff_id = diff_ids[position];
    if (try_open(area::layers, chain[position]) && try_open(area::archives, diff_id) &&
        size_of(diff_id)) {
      continue;
    }
    in_context(fmt::format("layer {} of {}", position + 1, diff_ids.size()), [&] {
      Fd kept = try_open_archive(diff_id);
      add_layer(diff_ids.first(position),
                kept ? Blob{std::make_unique<FileSource>(std::move(kept))} : open_layer(position),
                diff_id);
    });
  }
}

Digest Transaction::add_layer(std::span<const Digest> below, Blob blob,
                              const std::optional<Digest>& diff_id) {
  const std::optional<Digest>& shown = blob.digest ? blob.digest : diff_id;
  Progress::Bar bar(context_.progress, (shown ? shown->brief() : "layer") + " unpacking",
                    blob.size);
  ObservedSource source(*blob.source, [&](std::string_view chunk) { bar.advance(chunk.size()); });
  const IngestedLayer layer = ingest_layer(
      context_.launcher, source, {blob.digest, diff_id}, make_stack(below),
      open_file(scratch(), new_archive, O_WRONLY | O_CREAT | O_EXCL, 0600), context_.warnings);

  std::vector<Digest> diff_ids(below.begin(), below.end());
  diff_ids.push_back(layer.diff_id);
  write_file(area::sizes, layer.diff_id, std::to_string(layer.size));
  stage(new_archive, area::archives, layer.diff_id);
  stage(new_layer, area::layers, chain_ids(diff_ids).back());
  HUTCH_DEBUG("unpacked and verified the layer {}, {} bytes", layer.diff_id.brief(), layer.size);
  return layer.diff_id;
}

LayerStack Transaction::make_stack(std::span<const Digest> below) const {
  std::vector<Fd> layers;
  for (const Digest& chain_id : chain_ids(below)) {
    layers.push_back(try_open(area::layers, chain_id));
  }
  layers.push_back(ensure_directory(scratch(), new_layer, 0700));
  return {std::move(layers), attributes_};
}

void Transaction::write_file(const char* area, const Digest& key, std::string_view content) const {
  write_all(open_file(scratch(), path_in(area, key), O_WRONLY | O_CREAT | O_TRUNC, 0600), content);
}

void Transaction::stage(const char* name, const char* area, const Digest& key) const {
  check(::renameat(scratch().get(), name, scratch().get(), path_in(area, key).c_str()),
        "set a finished layer aside");
}

void Transaction::publish(std::span<const NamedImage> images) {
  check(::syncfs(scratch().get()), "sync the store");
  HUTCH_DEBUG("synced the new layers to disk");
  for (const char* area : staged_areas) {
    move_to_store(area);
  }
  check(::fsync(catalog_.fd().get()), "sync the store");
  for (const Record& record : records_) {
    catalog_.add_record(record);
  }
  for (const NamedImage& image : images) {
    if (!image.name.empty()) {
      catalog_.set_name(image.name, image.id);
    }
    HUTCH_DEBUG("published the image {}", image.id.brief());
  }
}

NamedImage Transaction::publish(NamedImage image) {
  publish(std::span(&image, 1));
  return image;
}

void Transaction::move_to_store(const char* area) const {
  const Fd from = open_directory(scratch(), area);
  const Fd to = catalog_.open_area(area);
  // If another process was faster, its layer is as good as ours, and may be in use. The small files
  // are replaced, which mends any that is damaged.
  const bool is_small =
      std::string_view(area) == area::sizes || std::string_view(area) == area::configs;
  const unsigned flags = is_small ? 0 : RENAME_NOREPLACE;
  for (const std::string& key : list_directory(from)) {
    if (::renameat2(from.get(), key.c_str(), to.get(), key.c_str(), flags) < 0 && errno != EEXIST) {
      fail_errno("add to the store's {}", area);
    }
  }
  check(::fsync(to.get()), "sync the store's {}", area);
}

}  // namespace hutch::images
