#include "hutch/interrupt.hpp"

#include <utility>

#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "hutch/pending.hpp"

namespace hutch {

InterruptScope::InterruptScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)),
      outer_(exchange_interrupt_check(should_stop_ ? &should_stop_ : nullptr)) {}

InterruptScope::~InterruptScope() {
  exchange_interrupt_check(outer_);
}

Result<void> wait_until_readable(int descriptor) {
  return guarded([&] { wait_interruptibly(BorrowedFd(descriptor)); });
}

}  // namespace hutch
