#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/channel.hpp"
#include "base/fd.hpp"
#include "images/confined/launcher.hpp"
#include "images/digest.hpp"
#include "images/image.hpp"
#include "images/layer/stack.hpp"
#include "images/store/finder.hpp"
#include "images/warnings.hpp"

namespace hutch::images {

/// What a build's worker lends to the requests of images/build/requests.hpp.
struct FilesWorker {
  /// Fills the empty top of a stack.
  using Fill = std::function<void(const LayerStack&)>;

  const Finder& finder;
  const Launcher& launcher;
  Warnings& warnings;
  OverlayAttributes attributes;
  /// Takes diff ids, and returns their directories. Both are lowest first, and may be empty.
  std::function<std::vector<Fd>(std::span<const Digest>)> open_layers;
  /// Puts a new layer on those diff ids, and returns its own. This also applies SOURCE_DATE_EPOCH.
  std::function<Digest(std::span<const Digest>, const Fill&)> add_layer;
};

/// Sends the answer to `caller`. Returns false, and does nothing, if the request is of another
/// kind.
bool serve_files_request(const FilesWorker& worker, Message& request, const Channel& caller);

}  // namespace hutch::images
