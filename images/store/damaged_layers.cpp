#include "images/store/damaged_layers.hpp"

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::images {

void note_damage(const Catalog& own, const Digest& chain_id, const Digest& diff_id) try {
  replace_file(own.open_area(area::damaged), chain_id.hex(), diff_id.hex() + "\n",
               Durability::synced);
} catch (const Error& error) {
  HUTCH_DEBUG("could not note that {} is damaged: {}", diff_id.brief(), error.message());
}

std::map<Digest, Digest> damaged_layers(const Catalog& own) {
  std::map<Digest, Digest> layers;
  for (const Digest& chain_id : own.keys_in(area::damaged)) {
    const std::string text = try_read_file(own.fd(), path_in(area::damaged, chain_id)).value_or("");
    if (const auto diff_id = Digest::try_from_hex(trim(text))) {
      layers.emplace(chain_id, *diff_id);
    }
  }
  return layers;
}

}  // namespace hutch::images
