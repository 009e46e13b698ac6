#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "hutch/images.hpp"
#include "images/store/finder.hpp"

namespace hutch::images {

/// Maps the id of each image in use to the session id of one of its sandboxes. It is called while
/// no sandbox can be created.
using ImageUsers = std::function<std::map<std::string, std::string>()>;

/// Narrows a prune. If it is empty, every image passes.
using ImageTest = std::function<bool(const Record&)>;

RemovedImages remove_image(const Finder& finder, const std::string& image, bool force,
                           const ImageUsers& users);
RemovedImages prune_images(const Catalog& catalog, bool all, const ImageUsers& users,
                           const ImageTest& is_wanted);

/// Takes the absolute path of a directory, whose files may have any owner, and returns its size.
using DirectoryMeter = std::function<std::uint64_t(const std::string&)>;
/// Removes the steps of Dockerfiles that no image has, and all cache mounts. Returns their size.
std::uint64_t prune_steps(const Catalog& catalog, const ImageUsers& users,
                          const DirectoryMeter& measure);

}  // namespace hutch::images
