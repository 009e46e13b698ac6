#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "hutch/images.hpp"
#include "runtime/view/filters.hpp"

// Images as Docker shows them.
namespace hutch::view {

/// What `docker image inspect` prints.
Json inspect(const ImageStore& store, const ImageInfo& image);

/// The rows of `docker images`: one for each name, or one if it has none.
std::vector<Json> summarize(const ImageInfo& image, bool whole);
/// A row of `docker history`. `id` is empty for all but the last step.
Json summarize(const HistoryEntry& step, const std::string& id, bool whole, bool for_people);

Filters image_filters();
/// With the filter "reference", each image keeps only the names that match.
std::vector<ImageInfo> list_images(const ImageStore& store, const Filters& filters);

}  // namespace hutch::view
