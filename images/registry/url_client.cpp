#include "images/registry/url_client.hpp"

#include <unistd.h>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "images/layer/ingest.hpp"
#include "images/registry/retries.hpp"

namespace hutch::images {
namespace {

HttpRequest request_for(const std::string& text) {
  const Url url = Url::parse(text).value_or(Url());
  HttpRequest request{resolve_url(url.text_without_userinfo())};
  if (url.userinfo) {
    const auto [user, password] = cut(*url.userinfo, ':');
    request.authorization =
        "Basic " + to_base64(percent_decode(user) + ":" + percent_decode(password.value_or("")));
  }
  return request;
}

Error refusal_of_url(const HttpResponse& response) {
  return {response.status == 404 ? ErrorCode::not_found : ErrorCode::failed,
          fmt::format("{} answers with HTTP {}", response.url.origin(), response.status)};
}

}  // namespace

Served fetch_url(Http& http, const std::string& url, BorrowedFd file,
                 const std::function<void(std::uint64_t)>& on_size) {
  std::uint64_t size = 0;
  bool was_reached = false;
  HttpRequest request = request_for(url);
  request.on_body = [&](std::uint64_t /*offset*/, std::string_view data) {
    was_reached = true;
    require_allowed_layer_size(size + data.size());
    write_all(file, data);
    on_size(size += data.size());
  };
  const auto attempt = [&] {
    size = 0;
    check(::lseek(file.get(), 0, SEEK_SET), "rewind a download");
    try {
      return http.send(request);
    } catch (const TransferError& failure) {
      // The advice after the semicolon is about registries.
      const std::string& message = failure.message();
      throw TransferError(failure.kind(), message.substr(0, message.rfind(';')));
    }
  };
  const HttpResponse response =
      with_retries(http, {attempt, refusal_of_url, [&] { return was_reached; }});
  // No range was asked for, so a part is not the file.
  if (!response.succeeded() || response.status == 206) {
    throw refusal_of_url(response);
  }
  return {.size = size, .modified = response.modified};
}

}  // namespace hutch::images
