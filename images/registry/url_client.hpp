#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/fd.hpp"
#include "images/registry/http.hpp"
#include "images/registry/protocol.hpp"

namespace hutch::images {

/// Writes what `url` gives to `file`, and tells `on_size` how much that is so far. Each retry
/// starts from the beginning, since no digest could show that the parts belong together.
Served fetch_url(Http& http, const std::string& url, BorrowedFd file,
                 const std::function<void(std::uint64_t)>& on_size);

}  // namespace hutch::images
