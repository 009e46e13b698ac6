#include "hutch/interrupt.hpp"

#include "base/interrupt.hpp"

namespace hutch {

InterruptScope::InterruptScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)),
      outer_(exchange_interrupt_check(should_stop_ ? &should_stop_ : nullptr)) {}

InterruptScope::~InterruptScope() {
  exchange_interrupt_check(outer_);
}

}  // namespace hutch
