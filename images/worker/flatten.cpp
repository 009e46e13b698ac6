#include "images/build/output.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {

void flatten(const Context& context, const FlattenJob& job, Fd layer, BorrowedFd output) {
  // The layer is unpacked as a commit's would be, so both have the same files. It is not published.
  Transaction transaction(context);
  const std::vector<Fd> layers = transaction.open_layers(
      transaction.add_derived_image(context.finder.find(job.base.text()).catalog->config(job.base),
                                    {std::make_unique<FileSource>(std::move(layer))}, {}));
  write_merged_tar({{layers.begin(), layers.end()}, transaction.attributes()}, output);
}

}  // namespace hutch::images
