#pragma once

#include <span>
#include <string>
#include <string_view>

#include "hutch/images.hpp"
#include "images/catalog.hpp"

namespace hutch::images {

std::string encode_record(const Record& record);
Record decode_record(std::string_view json);

/// What `hutch images --json` prints.
std::string encode_listing(std::span<const ImageInfo> images);

}  // namespace hutch::images
