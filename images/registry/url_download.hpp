#pragma once

#include <string>

#include "base/fd.hpp"
#include "images/jobs/progress.hpp"
#include "images/registry/registry.hpp"

namespace hutch::images {

/// Fills the empty `file` from an HTTP or HTTPS URL, through the confined hutch-registry. Proxies,
/// authorities, redirects and retries are as for a pull. The only credentials are those in the URL,
/// and only its own origin gets them. `judge` may be empty.
DownloadedFile download_url(const std::string& url, BorrowedFd file, const JudgeDestination& judge,
                            Progress& progress);

}  // namespace hutch::images
