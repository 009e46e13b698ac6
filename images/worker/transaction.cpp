#include "images/worker/transaction.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <thread>
#include <tuple>
#include <utility>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/file_status.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "base/sync_tree.hpp"
#include "base/text.hpp"
#include "images/layer/adopt.hpp"
#include "images/layer/whiteout.hpp"
#include "images/limits.hpp"
#include "images/store/damaged_layers.hpp"

namespace hutch::images {
namespace {

/// A new layer and its split have such names until their digests are known.
std::string draft_name(std::string_view kind, std::span<const Digest> below) {
  return fmt::format("new-{}-{}", kind, below.size());
}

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

/// A rename cannot leave a mount, and would leave the files charged to a sandbox's disk limit.
bool can_move(BorrowedFd directory, BorrowedFd destination) {
  const auto place_of = [](BorrowedFd file) {
    fsxattr attributes{};
    // A filesystem that refuses this has no quota projects.
    ::ioctl(file.get(), FS_IOC_FSGETXATTR, &attributes);
    return std::tuple(mount_id_of(file), status_of(file).st_dev, attributes.fsx_projid);
  };
  return place_of(directory) == place_of(destination);
}

/// Lets the disk take a large layer while the next steps run, so that the sync at the end is short.
void start_sync(BorrowedFd directory, const IngestedLayer& layer) {
  constexpr std::uint64_t worthwhile_size = 4 << 20;
  if (layer.size >= worthwhile_size) {
    std::thread([own = open_directory(directory, ".")] { start_writing_tree(own); }).detach();
  }
}

}  // namespace

Transaction::Transaction(const Context& context)
    : context_(context),
      catalog_(context.finder.own()),
      staging_(catalog_),
      attributes_(choose_attributes(catalog_, scratch())) {}

Fd Transaction::make_temporary_file() const {
  const std::string name = random_hex(16);
  Fd file = open_file(scratch(), name, O_RDWR | O_CREAT | O_EXCL, 0600);
  remove_file(scratch(), name);
  return file;
}

bool Transaction::has_layer(const Digest& diff_id) {
  return staging_.seems_whole(diff_id) && find_tar(diff_id);
}

std::optional<KeptTar> Transaction::find_tar(const Digest& diff_id) {
  std::vector<BorrowedFd> places = {scratch()};
  for (const Catalog& catalog : context_.finder.catalogs()) {
    if (try_status_of(catalog.fd(), path_in(area::sizes, diff_id))) {
      places.push_back(catalog.fd());
    }
  }
  // Only the records tell on which parents a store has the layer. A new layer spares us reading
  // them.
  if (places.size() > 1 && !std::exchange(has_read_records_, true)) {
    for (const Catalog& catalog : context_.finder.catalogs()) {
      for (const Digest& id : catalog.keys_in(area::records)) {
        learn_chain_ids(catalog.record(id).value_or(Record()).diff_ids);
      }
    }
  }
  // A lowest layer's chain id is its diff id.
  learn_chain_ids(std::span(&diff_id, 1));
  for (const BorrowedFd place : places) {
    for (const Digest& chain_id : chain_ids_[diff_id]) {
      if (std::optional<KeptTar> kept = KeptTar::find(place, chain_id, diff_id)) {
        kept->on_damage = [this, chain_id, diff_id] { note_damage(catalog_, chain_id, diff_id); };
        return kept;
      }
    }
  }
  return std::nullopt;
}

void Transaction::learn_chain_ids(std::span<const Digest> diff_ids) {
  const std::vector<Digest> chain = chain_ids(diff_ids);
  for (std::size_t position = 0; position < chain.size(); ++position) {
    chain_ids_[diff_ids[position]].insert(chain[position]);
  }
}

Digest Transaction::add_image(const std::string& config, const OpenLayer& open_layer) {
  Record record = parse_config(config);
  add_missing_layers(record.diff_ids, open_layer);
  for (const Digest& diff_id : record.diff_ids) {
    record.size += staging_.size_of(diff_id).value();
  }
  if (record.diff_ids.empty()) {
    // This creates the empty layer, which a reader of a read-only store could not.
    (void)catalog_.layer_paths({});
  }
  if (std::ranges::count(records_, record.id, &Record::id) > 0) {
    return record.id;
  }
  // The id covers every byte, so an image that comes back from elsewhere is still the same.
  const std::optional<Found> known = context_.finder.try_find(record.id.text());
  record.trusted = known && known->record.trusted;
  staging_.add_config(record.id, config);
  return records_.emplace_back(std::move(record)).id;
}

Digest Transaction::add_derived_image(const std::string& base_config, Blob layer, Step step) {
  step.diff_id = add_layer(parse_config(base_config).diff_ids, std::move(layer));
  return add_image(extend_config(base_config, step));
}

Digest Transaction::add_layer(std::span<const Digest> below, Blob blob) {
  add_missing_layers(below);
  return unpack(below, std::move(blob));
}

Digest Transaction::adopt_layer(std::span<const Digest> below, const std::string& path,
                                const PackOptions& options) {
  add_missing_layers(below);
  std::vector<Fd> layers = staging_.open_layers(below);
  layers.push_back(open_subdirectory(current_directory, path));
  const LayerStack stack(std::move(layers), attributes_);
  if (can_move(stack.top(), scratch())) {
    if (const auto layer = adopt_in_place(stack, options, create_split(below))) {
      stage(below, *layer, path);
      start_sync(stack.top(), *layer);
      HUTCH_DEBUG("adopted the layer {}, {} bytes", layer->diff_id.brief(), layer->size);
      return layer->diff_id;
    }
  }
  SparseFile packed(make_temporary_file());
  TarWriter tar(packed, limits::layer_size);
  pack_layer(stack, options.exclusions, tar, context_.warnings, options.latest_time);
  packed.finish();
  return unpack(below,
                {.source = std::make_unique<FileSource>(duplicate(packed.fd())), .is_plain = true});
}

std::vector<Fd> Transaction::open_layers(std::span<const Digest> diff_ids) {
  add_missing_layers(diff_ids);
  return staging_.open_layers(diff_ids);
}

std::vector<std::string> Transaction::layer_paths(std::span<const Digest> diff_ids) {
  add_missing_layers(diff_ids);
  return staging_.layer_paths(diff_ids);
}

void Transaction::trust(const Digest& id) {
  std::ranges::find(records_, id, &Record::id)->trusted = true;
}

void Transaction::add_missing_layers(std::span<const Digest> diff_ids,
                                     const OpenLayer& open_layer) {
  const std::vector<Digest> chain = chain_ids(diff_ids);
  Unpacking unpacking(context_, attributes_);
  std::set<Digest> opened;
  for (std::size_t position = 0; position < diff_ids.size(); ++position) {
    const Digest& diff_id = diff_ids[position];
    chain_ids_[diff_id].insert(chain[position]);
    const bool must_mend = open_layer && staging_.is_damaged(chain[position]);
    if (!must_mend && staging_.has_files_and_tar(chain[position], diff_id) &&
        staging_.size_of(diff_id)) {
      continue;
    }
    if (!opened.insert(diff_id).second) {
      // An image may have a layer twice. The second is made from the first.
      unpacking.finish();
    }
    const std::string label = fmt::format("layer {} of {}", position + 1, diff_ids.size());
    Unpacking::Layer layer = in_context(label, [&] {
      return plan_layer(diff_ids.first(position),
                        open_missing_layer(diff_id, position, open_layer));
    });
    layer.diff_id = diff_id;
    layer.label = label;
    unpacking.add(std::move(layer));
  }
  unpacking.finish();
}

Blob Transaction::open_missing_layer(const Digest& diff_id, std::size_t position,
                                     const OpenLayer& open_layer) {
  std::optional<KeptTar> kept =
      !open_layer || staging_.seems_whole(diff_id) ? find_tar(diff_id) : std::nullopt;
  if (kept) {
    return {
        .source = read_kept_tar(context_.launcher, std::move(*kept), diff_id, limits::layer_size),
        .is_plain = true};
  }
  if (!open_layer) {
    fail(ErrorCode::failed, "the store has lost it; pull or load the image again");
  }
  return open_layer(position);
}

Digest Transaction::unpack(std::span<const Digest> below, Blob blob) {
  Unpacking unpacking(context_, attributes_);
  unpacking.add(plan_layer(below, std::move(blob)));
  return unpacking.finish().value();
}

Unpacking::Layer Transaction::plan_layer(std::span<const Digest> below, Blob blob) {
  const std::string name = draft_name("layer", below);
  remove_tree(scratch(), name);
  return {.blob = std::move(blob),
          .directory = ensure_directory(scratch(), name, 0700),
          .split = create_split(below),
          .open_lower = [this, below] { return staging_.open_layers(below); },
          .on_finish =
              [this, below, name](const IngestedLayer& layer) {
                start_sync(open_directory(scratch(), name), layer);
                stage(below, layer, name);
              }};
}

Fd Transaction::create_split(std::span<const Digest> below) const {
  return open_file(scratch(), draft_name("split", below), O_RDWR | O_CREAT | O_TRUNC, 0600);
}

void Transaction::stage(std::span<const Digest> below, const IngestedLayer& layer,
                        const std::string& path) {
  std::vector<Digest> diff_ids(below.begin(), below.end());
  diff_ids.push_back(layer.diff_id);
  const Digest chain_id = chain_ids(diff_ids).back();
  chain_ids_[layer.diff_id].insert(chain_id);
  staging_.add_layer(chain_id, layer, path, draft_name("split", below));
}

void Transaction::publish(std::span<const NamedImage> images) {
  if (!staging_.has_new_layers() && records_.empty() && images.empty()) {
    return;
  }
  staging_.move_to_store();
  for (const Record& record : records_) {
    catalog_.add_record(record);
  }
  records_.clear();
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

}  // namespace hutch::images
