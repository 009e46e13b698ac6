#include "tests/fuzz/arena.hpp"

#include <sys/statvfs.h>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

Fd open_small_filesystem() {
  const char* path = std::getenv("TMPDIR");
  struct statvfs space {};
  require(path != nullptr && ::statvfs(path, &space) == 0 &&
              space.f_blocks * space.f_frsize <= std::size_t{256} << 20,
          "TMPDIR is a small filesystem, as scripts/fuzz makes it");
  return open_directory(current_directory, path);
}

}  // namespace

Arena::Arena()
    : parent_(open_small_filesystem()), directory_(ensure_directory(parent_, "arena", 0700)) {
  replace_file(directory_, "bait", "untouched", Durability::cached);
  surroundings_ = describe_surroundings();
}

Arena::~Arena() {
  for (int layer = 0; layer < layers_; ++layer) {
    remove_tree(directory_, std::to_string(layer));
  }
  require(describe_surroundings() == surroundings_, "a layer changes nothing outside it");
}

images::LayerStack Arena::add_layer() {
  ++layers_;
  std::vector<Fd> layers;
  layers.reserve(layers_);
  for (int layer = 0; layer < layers_; ++layer) {
    layers.push_back(ensure_directory(directory_, std::to_string(layer), 0700));
  }
  return {std::move(layers), images::OverlayAttributes::trusted};
}

std::string Arena::describe_surroundings() const {
  const struct stat bait = try_status_of(directory_, "bait").value();
  return fmt::format("{} {} {} {} {} {} {} {}", list_directory(parent_).size(),
                     list_directory(directory_).size(), status_of(directory_).st_mode,
                     bait.st_nlink, bait.st_mode, bait.st_uid, bait.st_mtime,
                     read_file(directory_, "bait"));
}

}  // namespace hutch::fuzz
