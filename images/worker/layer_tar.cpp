#include "images/worker/layer_tar.hpp"

#include "base/error.hpp"
#include "images/layer/kept_tar.hpp"
#include "images/store/damaged_layers.hpp"

namespace hutch::images {

std::unique_ptr<Source> open_layer_tar(const Context& context, const Catalog& catalog,
                                       std::span<const Digest> diff_ids) {
  const Digest& diff_id = diff_ids.back();
  const Digest chain_id = chain_ids(diff_ids).back();
  std::optional<KeptTar> kept = KeptTar::find(catalog.fd(), chain_id, diff_id);
  if (!kept) {
    fail(ErrorCode::failed, "the store has lost the layer {}; pull or load the image again",
         diff_id.brief());
  }
  kept->on_damage = [&own = context.finder.own(), chain_id, diff_id] {
    note_damage(own, chain_id, diff_id);
  };
  return read_kept_tar(context.launcher, std::move(*kept), diff_id, catalog.tar_size(diff_id));
}

}  // namespace hutch::images
