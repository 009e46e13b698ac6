#include "images/build/output.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {

void flatten(const Context& context, const FlattenJob& job, Fd layer, BorrowedFd output) {
  const Record base = context.finder.find(job.base.text()).record;
  base.require_intact();
  // The layer is unpacked as a commit's would be, so both have the same files. It is not published.
  Transaction transaction(context);
  std::vector<Digest> diff_ids = base.diff_ids;
  diff_ids.push_back(
      transaction.add_layer(base.diff_ids, {std::make_unique<FileSource>(std::move(layer))}));
  const std::vector<Fd> layers = transaction.open_layers(diff_ids);
  write_merged_tar({{layers.begin(), layers.end()}, transaction.attributes()}, output);
}

}  // namespace hutch::images
