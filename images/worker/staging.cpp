#include "images/worker/staging.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/remove_tree.hpp"
#include "base/sync_tree.hpp"
#include "base/text.hpp"
#include "images/store/damaged_layers.hpp"

namespace hutch::images {
namespace {

constexpr std::array staged_areas = {area::sizes, area::splits, area::layers, area::configs};

}  // namespace

Staging::Staging(const Catalog& catalog)
    : catalog_(catalog), scratch_(catalog), damaged_(damaged_layers(catalog)) {
  for (const char* area : staged_areas) {
    ensure_directory(fd(), area, 0700);
  }
}

std::string Staging::path() const {
  return fmt::format("{}/{}/{}", catalog_.path(), area::scratch, scratch_.name());
}

Fd Staging::try_open(const char* area, const Digest& key) const {
  Fd staged = try_open_file(fd(), path_in(area, key), O_RDONLY);
  return staged ? std::move(staged) : try_open_file(catalog_.fd(), path_in(area, key), O_RDONLY);
}

bool Staging::has_files_and_tar(const Digest& chain_id, const Digest& diff_id) const {
  return try_open(area::layers, chain_id) &&
         (try_open(area::archives, diff_id) || try_open(area::splits, chain_id));
}

bool Staging::seems_whole(const Digest& diff_id) const {
  const auto has_it = [&](const auto& layer) { return layer.second == diff_id; };
  return std::ranges::none_of(damaged_, has_it) || staged_.contains(diff_id);
}

std::optional<std::uint64_t> Staging::size_of(const Digest& diff_id) const {
  const Fd file = try_open(area::sizes, diff_id);
  return file ? parse_integer<std::uint64_t>(hutch::read_all(file, 32)) : std::nullopt;
}

std::vector<Fd> Staging::open_layers(std::span<const Digest> diff_ids) const {
  std::vector<Fd> layers;
  for (const Digest& chain_id : chain_ids(diff_ids)) {
    layers.push_back(try_open(area::layers, chain_id));
  }
  return layers;
}

std::vector<std::string> Staging::layer_paths(std::span<const Digest> diff_ids) const {
  std::vector<std::string> paths = catalog_.layer_paths(diff_ids);
  const std::vector<Digest> chain = chain_ids(diff_ids);
  for (std::size_t position = 0; position < chain.size(); ++position) {
    if (const std::string staged = path_in(area::layers, chain[position]);
        try_status_of(fd(), staged)) {
      paths[position] = path() + "/" + staged;
    }
  }
  return paths;
}

void Staging::add_layer(const Digest& chain_id, const IngestedLayer& layer,
                        const std::string& files, const std::string& split) {
  if (size_of(layer.diff_id) != layer.size) {
    has_new_layers_ = true;
    write_file(area::sizes, layer.diff_id, std::to_string(layer.size));
  }
  // A split made of our files must not replace the archive of a directory that may be damaged.
  if (!damaged_.contains(chain_id) && has_files_and_tar(chain_id, layer.diff_id)) {
    return;
  }
  has_new_layers_ = true;
  const auto move = [&](const std::string& from, const char* area) {
    check(::renameat(fd().get(), from.c_str(), fd().get(), path_in(area, chain_id).c_str()),
          "set a finished layer aside");
  };
  move(split, area::splits);
  move(files, area::layers);
  staged_.insert(layer.diff_id);
  if (damaged_.erase(chain_id) > 0) {
    mended_.push_back(chain_id);
  }
}

void Staging::add_config(const Digest& id, std::string_view config) const {
  write_file(area::configs, id, config);
}

void Staging::write_file(const char* area, const Digest& key, std::string_view content) const {
  write_all(open_file(fd(), path_in(area, key), O_WRONLY | O_CREAT | O_TRUNC, 0600), content);
}

void Staging::move_to_store() {
  sync();
  catalog_.upgrade_format();
  // A layer counts only with its size and split, so the renames need no syncs between them. Areas
  // that we add nothing to are synced too, for a process that was killed before it did.
  for (const char* area : staged_areas) {
    move_area(area);
  }
  replace_damaged_layers();
  for (const char* area : staged_areas) {
    check(::fsync(catalog_.open_area(area).get()), "sync the store's {}", area);
  }
  check(::fsync(catalog_.fd().get()), "sync the store");
  has_new_layers_ = false;
  for (const Digest& chain_id : std::exchange(mended_, {})) {
    remove_tree(catalog_.open_area(area::damaged), chain_id.hex());
  }
}

void Staging::sync() const {
  if (has_new_layers_) {
    sync_tree(fd());
    HUTCH_DEBUG("synced the new layers to disk");
    return;
  }
  const Fd configs = open_directory(fd(), area::configs);
  for (const std::string& name : list_directory(configs)) {
    check(::fsync(open_file(configs, name, O_RDONLY).get()), "sync the image's config");
  }
}

void Staging::move_area(const char* area) const {
  const Fd from = open_directory(fd(), area);
  const Fd to = catalog_.open_area(area);
  // If another process was faster, its layer is as good as ours, and may be in use. The other files
  // are replaced, which mends any that is damaged.
  const unsigned flags = std::string_view(area) == area::layers ? RENAME_NOREPLACE : 0;
  for (const std::string& key : list_directory(from)) {
    if (::renameat2(from.get(), key.c_str(), to.get(), key.c_str(), flags) < 0 && errno != EEXIST) {
      fail_errno("add to the store's {}", area);
    }
  }
}

// Sandboxes may have the old directory mounted, so it stays until its layer is removed.
void Staging::replace_damaged_layers() const {
  for (const Digest& chain_id : mended_) {
    const std::string name = path_in(area::layers, chain_id);
    if (!try_status_of(fd(), name)) {
      continue;  // The store had no such directory.
    }
    const std::string aside = fmt::format("{}.{}", name, random_hex(8));
    const int store = catalog_.fd().get();
    check(::renameat(fd().get(), name.c_str(), store, aside.c_str()), "add a mended layer");
    check(::renameat2(store, aside.c_str(), store, name.c_str(), RENAME_EXCHANGE),
          "replace a damaged layer");
  }
}

}  // namespace hutch::images
