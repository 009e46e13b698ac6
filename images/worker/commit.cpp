#include <algorithm>

#include "base/debug.hpp"
#include "base/files.hpp"
#include "images/layer/pack.hpp"
#include "images/limits.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {

Exclusions exclusions_of(const std::vector<std::string>& mount_points,
                         const std::vector<std::string>& left_out) {
  Exclusions exclusions;
  std::ranges::transform(mount_points, std::back_inserter(exclusions.mount_points), parse_path);
  std::ranges::transform(left_out, std::back_inserter(exclusions.trees), parse_path);
  return exclusions;
}

Fd pack(const Context& context, const CommitJob& job, Fd file) {
  const Found base = context.finder.find(job.base.text());
  const Image image = base.catalog->image(base.record);
  std::vector<Fd> layers;
  for (const std::string& layer : image.layers) {
    layers.push_back(open_directory(current_directory, layer));
  }
  layers.push_back(open_directory(current_directory, job.upper));
  const Exclusions exclusions = exclusions_of(job.mount_points, job.left_out);

  SparseFile packed(std::move(file));
  TarWriter tar(packed, limits::layer_size);
  pack_layer({std::move(layers), image.overlay_attributes}, exclusions, tar, context.warnings);
  packed.finish();
  HUTCH_DEBUG("packed the sandbox's changes into {} bytes", packed.size());
  return duplicate(packed.fd());
}

NamedImage commit(const Context& context, const CommitJob& job) {
  const Found base = context.finder.find(job.base.text());
  Transaction transaction(context);
  Fd layer = pack(context, job, transaction.make_temporary_file());
  const Digest id = transaction.add_derived_image(base.catalog->config(job.base),
                                                  {std::make_unique<FileSource>(std::move(layer))},
                                                  {.config = job.config,
                                                   .created_by = "hutch commit",
                                                   .author = job.author,
                                                   .comment = job.comment});
  if (base.record.trusted) {
    transaction.trust(id);
  }
  return transaction.publish({id, job.image_name});
}

}  // namespace hutch::images
