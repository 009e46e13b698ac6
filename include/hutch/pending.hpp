#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "hutch/export.hpp"
#include "hutch/result.hpp"

namespace hutch {

/// Blocks until `descriptor` is readable, or an `InterruptScope` says to stop.
HUTCH_EXPORT Result<void> wait_until_readable(int descriptor);

/// Work in a sandbox that gives a result, or a series of them, and needs no thread meanwhile. One
/// thread at a time may use it. Dropping it abandons the work: each call says what that ends.
template <class T>
class Pending {
 public:
  class Source {
   public:
    virtual ~Source() = default;
    [[nodiscard]] virtual int descriptor() const noexcept = 0;
    virtual Result<std::optional<T>> poll() = 0;
  };

  explicit Pending(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  /// For an event loop: after `poll` has returned `std::nullopt`, this becomes readable when there
  /// is reason to poll again. It stays this object's, and does not change.
  [[nodiscard]] int descriptor() const noexcept { return source_->descriptor(); }
  /// Does what can be done without waiting for the sandbox, and returns the result if there is one.
  Result<std::optional<T>> poll() { return source_->poll(); }

  /// Blocks until there is a result.
  Result<T> wait() {
    for (;;) {
      Result<std::optional<T>> result = poll();
      if (!result) {
        return result.error();
      }
      if (*result) {
        return std::move(**result);
      }
      if (const Result<void> ready = wait_until_readable(descriptor()); !ready) {
        return ready.error();
      }
    }
  }

 private:
  std::unique_ptr<Source> source_;
};

}  // namespace hutch
