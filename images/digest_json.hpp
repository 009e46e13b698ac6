#pragma once

#include "base/json.hpp"
#include "images/digest.hpp"

// This header is heavy: include it from source files only.
namespace hutch::images {

inline void to_json(Json& json, const Digest& digest) {
  json = digest.text();
}

inline void from_json(const Json& json, Digest& digest) {
  digest = Digest::parse(json.get<std::string>());
}

}  // namespace hutch::images
