#include "hutch/pending.hpp"

#include "base/interrupt.hpp"
#include "base/result.hpp"

namespace hutch {

Result<void> wait_until_readable(int descriptor) {
  return guarded([&] { wait_interruptibly(BorrowedFd(descriptor)); });
}

}  // namespace hutch
