#pragma once

#include "base/fd.hpp"

namespace hutch::container {

/// Moves the caller to a new network namespace, with loopback up.
void create_network_namespace();

/// A network namespace takes as long to create as half a dozen mounts. So the first stage of a
/// launch creates it while the second is mounting. This must exist before the fork between them.
class LateNetwork {
 public:
  /// If `wanted` is false, the other calls do nothing.
  explicit LateNetwork(bool wanted = false);

  /// The first stage calls this. If it fails, `join` throws the error in the second.
  void create();
  /// The second stage calls this. Only the first call does anything.
  void join();

 private:
  Fd creators_end_;
  Fd joiners_end_;
};

}  // namespace hutch::container
