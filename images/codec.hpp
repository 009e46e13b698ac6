#pragma once

#include <string>
#include <string_view>

#include "images/catalog.hpp"

namespace hutch::images {

std::string encode_record(const Record& record);
Record decode_record(std::string_view json);

}  // namespace hutch::images
