#include "images/catalog.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "images/digest_json.hpp"
#include "images/format/config.hpp"
#include "images/run_config_json.hpp"

namespace hutch::images {

HUTCH_JSON_OBJECT(Platform, key("os", self.os), key("architecture", self.architecture),
                  key("variant", self.variant))
HUTCH_JSON_OBJECT(Record, key("id", self.id), key("platform", self.platform),
                  key("created", self.created), key("config", self.config),
                  key("diff_ids", self.diff_ids), key("size", self.size),
                  key("trusted", self.trusted), key("revision", self.revision))

namespace {

constexpr const char* images_directory = "images";
constexpr const char* empty_layer = "empty-layer";
constexpr const char* attributes_file = "overlay-attributes";

struct NameEntry {
  Digest id;
  std::string name;
};

/// A name can be longer than a file name, so its file is called by its digest and holds "ID NAME".
/// Returns `std::nullopt` if that is missing or damaged.
std::optional<NameEntry> read_name(BorrowedFd images, const Digest& key) {
  const std::string content = try_read_file(images, path_in(area::names, key)).value_or("");
  const auto [id_text, name] = cut(trim(content), ' ');
  const auto id = Digest::try_from_hex(cut(id_text, ':').after.value_or(""));
  if (!id || !name || Digest::of(*name) != key) {
    return std::nullopt;
  }
  return NameEntry{*id, std::string(*name)};
}

std::optional<Record> try_decode_record(std::string_view content) {
  try {
    return parse_json(content).get<Record>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

/// A record that has lost its list of layers must not pass for an image that has none.
bool has_no_layers(const Catalog& catalog, const Digest& id) {
  try {
    return parse_config(catalog.config(id)).diff_ids.empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::string path_in(const char* area, const Digest& key) {
  return fmt::format("{}/{}", area, key.hex());
}

void Record::require_intact() const {
  if (damaged) {
    fail(ErrorCode::failed,
         "the record of the image {0} is damaged; pull or load it again, or 'hutch rmi {0}'",
         id.brief());
  }
}

Catalog::Catalog(Fd directory, const std::string& store_path)
    : directory_(std::move(directory)), path_(store_path + "/" + images_directory) {}

Catalog Catalog::open(const StoreDirectory& store) {
  return {ensure_directory(store.fd(), images_directory, 0700), store.path()};
}

Catalog Catalog::open_read_only(const std::string& store_path) {
  const StoreDirectory store = StoreDirectory::open_read_only(store_path);
  return {open_directory(current_directory, store.path() + "/" + images_directory), store.path()};
}

void Catalog::upgrade_format() const {
  StoreDirectory::open(split_path(path_).parent).upgrade();
}

FileLock Catalog::lock(FileLock::Mode mode) const {
  // A build holds the shared lock from start to end, so this wait may be long.
  return mode == FileLock::Mode::exclusive ? acquire_interruptibly(directory_)
                                           : FileLock::acquire(directory_, mode);
}

Fd Catalog::open_area(const char* area) const {
  return ensure_directory(directory_, area, 0700);
}

std::vector<Digest> Catalog::keys_in(const char* area) const {
  std::vector<Digest> keys;
  if (const Fd directory = try_open_file(directory_, area, O_RDONLY | O_DIRECTORY)) {
    for (const std::string& entry : list_directory(directory)) {
      if (auto key = Digest::try_from_hex(entry)) {
        keys.push_back(std::move(*key));
      }
    }
  }
  return keys;
}

std::optional<Digest> Catalog::id_of(const std::string& name) const {
  const auto entry = read_name(directory_, Digest::of(name));
  return entry ? std::optional(entry->id) : std::nullopt;
}

std::map<std::string, Digest> Catalog::names() const {
  std::map<std::string, Digest> names;
  for (const Digest& key : keys_in(area::names)) {
    if (const auto entry = read_name(directory_, key)) {
      names.emplace(entry->name, entry->id);
    }
  }
  return names;
}

void Catalog::require_whole_names() const {
  for (const Digest& key : keys_in(area::names)) {
    if (!read_name(directory_, key)) {
      fail(ErrorCode::failed,
           "{} is damaged, and may be the name of any image; tag that image again, or delete the "
           "file",
           quote(path_ + "/" + path_in(area::names, key)));
    }
  }
}

bool Catalog::has_name(const std::string& name) const {
  return try_status_of(directory_, path_in(area::names, Digest::of(name))).has_value();
}

void Catalog::set_name(const std::string& name, const Digest& id) const {
  replace_file(open_area(area::names), Digest::of(name).hex(),
               fmt::format("{} {}\n", id.text(), name), Durability::synced);
}

void Catalog::remove_name(const std::string& name) const {
  const Fd names = open_area(area::names);
  remove_file(names, Digest::of(name).hex());
  check(::fsync(names.get()), "sync the store's names");
}

std::optional<Record> Catalog::record(const Digest& id) const {
  const auto content = try_read_file(directory_, path_in(area::records, id));
  if (!content) {
    return std::nullopt;
  }
  // A missing key has its default, so "{}" decodes too.
  std::optional<Record> record = try_decode_record(*content);
  if (!record || record->id != id || (record->diff_ids.empty() && !has_no_layers(*this, id))) {
    return Record{.id = id, .damaged = true};
  }
  if (record->revision < Record::current_revision) {
    // This is not written back, since the store may be read-only.
    try {
      record->config = parse_config(config(id)).config;
    } catch (const Error&) {
      // The image still runs as it did when it was stored.
    }
  }
  return record;
}

void Catalog::add_record(const Record& record) const {
  replace_file(open_area(area::records), record.id.hex(), Json(record).dump(), Durability::synced);
}

bool Catalog::has_layers(std::span<const Digest> diff_ids, std::size_t known) const {
  const auto has = [&](const char* area, const Digest& key) {
    return try_status_of(directory_, path_in(area, key)).has_value();
  };
  const std::vector<Digest> chain = chain_ids(diff_ids);
  for (std::size_t position = known; position < chain.size(); ++position) {
    const Digest& diff_id = diff_ids[position];
    // The archive comes first for the same reason as in `KeptTar::find`.
    if (!has(area::layers, chain[position]) || !has(area::sizes, diff_id) ||
        !(has(area::archives, diff_id) || has(area::splits, chain[position]))) {
      return false;
    }
  }
  return true;
}

std::vector<std::string> Catalog::layer_paths(std::span<const Digest> diff_ids) const {
  std::vector<std::string> paths;
  for (const Digest& chain_id : chain_ids(diff_ids)) {
    paths.push_back(path_ + "/" + path_in(area::layers, chain_id));
  }
  if (paths.empty()) {
    if (!try_status_of(directory_, empty_layer)) {
      check(::fchmod(open_area(empty_layer).get(), 0755), "create an empty layer");
    }
    paths.push_back(path_ + "/" + empty_layer);
  }
  return paths;
}

std::optional<Digest> Catalog::result_of(const Digest& step) const {
  const auto content = try_read_file(directory_, path_in(area::steps, step));
  return content ? Digest::try_from_hex(trim(*content)) : std::nullopt;
}

void Catalog::set_result(const Digest& step, const Digest& id) const {
  replace_file(open_area(area::steps), step.hex(), id.hex() + "\n", Durability::synced);
}

std::set<Digest> Catalog::intermediate_images() const {
  const std::vector<Digest> steps = keys_in(area::steps);
  std::set<Digest> covered_layers;
  for (const Digest& id : steps.empty() ? steps : keys_in(area::records)) {
    if (const auto image = record(id); image && !image->diff_ids.empty()) {
      const std::vector<Digest> chain = chain_ids(image->diff_ids);
      covered_layers.insert(chain.begin(), chain.end() - 1);
    }
  }
  std::set<Digest> images;
  for (const Digest& step : steps) {
    const auto id = result_of(step);
    const auto image = id ? record(*id) : std::nullopt;
    if (image && !image->diff_ids.empty() &&
        covered_layers.contains(chain_ids(image->diff_ids).back())) {
      images.insert(*id);
    }
  }
  return images;
}

std::string Catalog::config(const Digest& id) const {
  std::string content = read_file(directory_, path_in(area::configs, id));
  Digest::of(content).require(id, "a config in the store");
  return content;
}

std::uint64_t Catalog::tar_size(const Digest& diff_id) const {
  const std::string path = path_in(area::sizes, diff_id);
  const auto size = parse_integer<std::uint64_t>(read_file(directory_, path));
  if (!size) {
    fail(ErrorCode::failed, "{} is damaged; remove the image, then fetch it again",
         quote(path_ + "/" + path));
  }
  return *size;
}

std::map<Digest, std::uint64_t> Catalog::tar_sizes() const {
  std::map<Digest, std::uint64_t> sizes;
  for (const Digest& diff_id : keys_in(area::sizes)) {
    const std::string text = try_read_file(directory_, path_in(area::sizes, diff_id)).value_or("");
    sizes[diff_id] = parse_integer<std::uint64_t>(text).value_or(0);
  }
  return sizes;
}

Image Catalog::image(const Record& record) const {
  record.require_intact();
  return {.id = record.id.text(),
          .config = record.config,
          .layers = layer_paths(record.diff_ids),
          .overlay_attributes = overlay_attributes().value_or(OverlayAttributes::trusted),
          .trusted = record.trusted};
}

std::optional<OverlayAttributes> Catalog::overlay_attributes() const {
  const auto content = try_read_file(directory_, attributes_file);
  if (!content) {
    return std::nullopt;
  }
  return trim(*content) == "user" ? OverlayAttributes::user : OverlayAttributes::trusted;
}

void Catalog::set_overlay_attributes(OverlayAttributes attributes) const {
  replace_file(directory_, attributes_file,
               attributes == OverlayAttributes::user ? "user\n" : "trusted\n", Durability::synced);
}

}  // namespace hutch::images
