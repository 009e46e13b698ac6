#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "images/progress.hpp"

namespace hutch::images {

/// A server that a download is about to reach.
struct Destination {
  /// A name or an address, as the URL has it. An IPv6 address has no brackets.
  std::string host;
  std::uint16_t port = 0;
  /// It is empty until the host has been resolved.
  std::string address;
};

/// Throws to refuse a server. For the first URL and for each redirect, it is called before the host
/// is resolved, and then for each of its addresses. Behind a proxy there are no addresses.
using JudgeDestination = std::function<void(const Destination&)>;

struct DownloadedFile {
  std::uint64_t size = 0;
  /// From Last-Modified, in seconds since 1970.
  std::optional<std::int64_t> modified;
};

/// Fills the empty `file` from an HTTP or HTTPS URL, through the confined hutch-registry. Proxies,
/// authorities, redirects and retries are as for a pull. The only credentials are those in the URL,
/// and only its own origin gets them. `judge` may be empty.
DownloadedFile download_url(const std::string& url, BorrowedFd file, const JudgeDestination& judge,
                            Progress& progress);

}  // namespace hutch::images
