#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {

NamedImage copy_image(const Context& context, const CopyJob& job) {
  const Digest& id = job.image.id;
  Transaction transaction(context);
  transaction.add_image(context.finder.find(id.text()).catalog->config(id));
  return transaction.publish(job.image);
}

}  // namespace hutch::images
