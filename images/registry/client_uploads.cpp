// The push side of RegistryClient.

#include <algorithm>

#include "base/error.hpp"
#include "images/registry/answers.hpp"
#include "images/registry/client.hpp"

namespace hutch::images {
namespace {

using Method = HttpRequest::Method;

}  // namespace

/// One blob on its way. All that the registry lacks goes in one PATCH, as from Docker, since
/// registries disagree on the sizes of chunks, and some take none.
class RegistryClient::Upload {
 public:
  Upload(RegistryClient& client, Http& http, const Digest& digest, const HttpBody& content)
      : client_(client), http_(http), digest_(digest), content_(content) {}

  /// Goes on from where the last attempt left the registry.
  HttpResponse attempt() {
    if (may_be_complete_) {
      HttpResponse response =
          client_.send(http_, client_.path_of("blobs", digest_.text()), {.method = Method::head});
      if (response.succeeded()) {
        return response;
      }
    }
    std::uint64_t offset = 0;
    if (location_) {
      HttpResponse response = follow({});
      if (is_transient(response.status)) {
        return response;
      }
      offset = response.succeeded() ? parse_upload_range(response.range) : 0;
    }
    if (offset == 0 || offset > content_.part.size) {
      return start_afresh();
    }
    confirmed_ = std::max(confirmed_, offset);
    return send_from(offset);
  }

  /// The most that the registry has ever said that it holds.
  [[nodiscard]] std::uint64_t confirmed() const { return confirmed_; }

 private:
  HttpResponse start_afresh() {
    location_.reset();
    HttpResponse response =
        client_.send(http_, client_.path_of("blobs", "uploads/"), {.method = Method::post});
    if (!response.succeeded()) {
      return response;
    }
    location_ =
        in_context("the registry's place for the upload", [&] { return response.next_url(); });
    return send_from(0);
  }

  HttpResponse send_from(std::uint64_t offset) {
    HttpResponse response = offset < content_.part.size ? send_rest(offset) : HttpResponse{202};
    if (response.succeeded()) {
      may_be_complete_ = true;
      response = follow({.method = Method::put}, "digest=" + percent_encode(digest_.text()));
    }
    // The upload has expired, or the registry does not hold what it said, or cannot append to that.
    const bool is_lost = response.status == 404 || response.status == 416 ||
                         (offset > 0 && !response.succeeded() && !is_transient(response.status));
    if (is_lost) {
      location_.reset();
      throw TransferError(TransferError::Kind::interrupted,
                          fmt::format("{} has dropped the upload (HTTP {}); try again later",
                                      response.url.origin(), response.status));
    }
    return response;
  }

  HttpResponse send_rest(std::uint64_t offset) {
    const std::uint64_t size = content_.part.size;
    HttpRequest request{.headers = {"Content-Type: application/octet-stream"},
                        .method = Method::patch,
                        .body = {content_.file, {offset, size - offset}, content_.on_sent}};
    if (offset > 0) {
      request.headers.push_back(fmt::format("Content-Range: {}-{}", offset, size - 1));
    }
    return follow(std::move(request));
  }

  /// Sends a request to the upload's place, which each answer may change.
  HttpResponse follow(HttpRequest request, const std::string& parameter = {}) {
    request.url = location_.value();
    if (std::string& path = request.url.path; !parameter.empty()) {
      path += (path.find('?') == std::string::npos ? "?" : "&") + parameter;
    }
    const bool is_last = request.method == Method::put;
    HttpResponse response = client_.send_authorized(http_, std::move(request), client_.authorizer_);
    if (response.succeeded() && !is_last && !response.location.empty()) {
      location_ = response.next_url();
    }
    return response;
  }

  RegistryClient& client_;
  Http& http_;
  const Digest& digest_;
  const HttpBody& content_;
  std::optional<Url> location_;
  std::uint64_t confirmed_ = 0;
  /// The last request was sent, so only its answer may have been lost.
  bool may_be_complete_ = false;
};

bool RegistryClient::has_blob(Http& http, const Digest& digest) {
  const auto ask = [&] {
    return send(http, path_of("blobs", digest.text()), {.method = Method::head});
  };
  return persist(http, ask).succeeded();
}

bool RegistryClient::mount_blob(Http& http, const Digest& digest, const std::string& source) {
  Authorizer& authorizer = authorizer_for_mount(source);
  const std::string query = fmt::format("uploads/?mount={}&from={}", percent_encode(digest.text()),
                                        percent_encode(source));
  const HttpRequest request{.url = resolve_url(base_.text() + path_of("blobs", query)),
                            .method = Method::post};
  const HttpResponse response =
      persist(http, [&] { return send_authorized(http, request, authorizer); });
  if (response.status == 202) {
    // The registry has opened an upload instead, for a blob that we may be unable to make.
    try {
      const Url place = response.next_url();
      http.send({.url = place,
                 .authorization = place.origin() == base_.origin() ? authorizer.current() : "",
                 .method = Method::remove});
    } catch (const Error&) {
      // It will expire.
    }
  }
  return response.status == 201;
}

void RegistryClient::put_blob(Http& http, const Digest& digest, const HttpBody& content) {
  Upload upload(*this, http, digest, content);
  require(persist(
      http, [&] { return upload.attempt(); }, [&] { return upload.confirmed(); }));
}

std::optional<std::string> RegistryClient::put_manifest(Http& http, const std::string& tag,
                                                        const std::string& type,
                                                        const HttpBody& content) {
  const HttpResponse response = persist(http, [&] {
    return send(http, path_of("manifests", tag),
                {.headers = {"Content-Type: " + type}, .method = Method::put, .body = content});
  });
  if (type == media_type::docker_manifest && (response.status == 400 || response.status == 415)) {
    return std::nullopt;
  }
  require(response);
  return response.digest;
}

Authorizer& RegistryClient::authorizer_for_mount(const std::string& source) {
  const std::lock_guard lock(mutex_);
  return mount_authorizers_.try_emplace(source, endpoint_, source).first->second;
}

}  // namespace hutch::images
