#include "images/registry/url_download.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/url.hpp"

namespace hutch::images {

DownloadedFile download_url(const std::string& url, BorrowedFd file, const JudgeDestination& judge,
                            Progress& progress) {
  const Url parsed = Url::parse(url).value_or(Url());
  if (!parsed.is_http()) {
    fail(ErrorCode::invalid_argument, "only HTTP and HTTPS URLs can be downloaded");
  }
  Endpoint endpoint = make_endpoint(parsed.host_and_port(), "", {});
  endpoint.purpose = Endpoint::Purpose::download;
  endpoint.scheme = parsed.uses_tls() ? Endpoint::Scheme::https : Endpoint::Scheme::http;
  endpoint.plain_http = !parsed.uses_tls();

  DownloadedFile result;
  {
    const Registry server(endpoint, progress, [] { return CredentialSearch(); });
    result = Registry::Session(server).fetch_url(url, file, judge);
  }
  // The helper has ended, so it cannot change the file any more.
  if (result.size > static_cast<std::uint64_t>(status_of(file).st_size)) {
    fail(ErrorCode::failed, "the download is shorter than its helper said");
  }
  check(::ftruncate(file.get(), static_cast<off_t>(result.size)), "finish a download");
  check(::lseek(file.get(), 0, SEEK_SET), "rewind a download");
  return result;
}

}  // namespace hutch::images
