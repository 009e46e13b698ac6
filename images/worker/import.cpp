#include "base/error.hpp"
#include "base/files.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {

NamedImage import_rootfs(const Context& context, const ImportJob& job, BorrowedFd input) {
  const struct stat status = status_of(input);
  if (S_ISDIR(status.st_mode)) {
    fail(ErrorCode::invalid_argument,
         "it is a directory; pass a tar of it, as in 'tar -C DIR -c . | hutch import - NAME'");
  }
  Transaction transaction(context);
  const Digest id = transaction.add_derived_image(
      empty_config(Platform::parse(job.platform)),
      {.source = std::make_unique<StreamSource>(input),
       .size = S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0},
      {.config = job.config, .created_by = "hutch import", .comment = job.comment});
  return transaction.publish({id, job.image_name});
}

}  // namespace hutch::images
