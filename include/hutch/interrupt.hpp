#pragma once

#include <functional>

#include "hutch/export.hpp"

namespace hutch {

/// While one lives, the long calls of the thread that made it ask `should_stop` several times a
/// second. If it says yes, they clean up and fail with the error number ECANCELED. Those calls are
/// copies, those that wait for a sandbox, a process, a port or a log, those of a desktop, and
/// whatever fetches, builds, loads, saves or removes an image.
class HUTCH_EXPORT InterruptScope {
 public:
  explicit InterruptScope(std::function<bool()> should_stop);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  std::function<bool()> should_stop_;
  const std::function<bool()>* outer_;
};

}  // namespace hutch
