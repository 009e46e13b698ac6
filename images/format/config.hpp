#pragma once

#include <string>
#include <string_view>

#include "images/catalog.hpp"
#include "images/digest.hpp"
#include "images/image.hpp"
#include "images/platform.hpp"

// An image's config: the document whose digest is the image's id.
namespace hutch::images {

/// Fills all of the record but its size.
Record parse_config(std::string_view text);

/// Returns the config of an image with no layers.
std::string empty_config(const Platform& platform);

/// A layer that is put on an image, and what the image then runs.
struct Step {
  Digest diff_id;
  RunConfig config;
  std::string created_by;
  std::string author;
  std::string comment;
};

/// Keeps the fields that Hutch has no use for, such as exposed ports.
std::string extend_config(std::string_view base, const Step& step);

}  // namespace hutch::images
