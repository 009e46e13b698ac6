#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "hutch/images.hpp"
#include "runtime/view/filters.hpp"

// Images as Docker shows them.
namespace hutch::view {

/// These two return the short forms that Docker shows.
std::vector<std::string> repo_tags(const ImageInfo& image);
std::vector<std::string> repo_digests(const ImageInfo& image);

/// The members that an image's "Config" always has.
Json empty_image_config();
/// What `docker image inspect` prints.
Json inspect(const ImageStore& store, const ImageInfo& image);

/// An element of the Engine API's list of images. -1 stands for what was not counted.
Json list_entry(const ImageInfo& image);
/// An element of the Engine API's history. `image` is null for all but the last step.
Json history_entry(const HistoryEntry& step, const ImageInfo* image);

/// The rows of `docker images`: one for each name, or one if it has none.
std::vector<Json> summarize(const ImageInfo& image, bool whole);
/// A row of `docker history`. `id` is empty for all but the last step.
Json summarize(const HistoryEntry& step, const std::string& id, bool whole, bool for_people);

Filters image_filters();
/// With the filter "reference", each image keeps only the names that match.
std::vector<ImageInfo> list_images(const ImageStore& store, const Filters& filters);

}  // namespace hutch::view
