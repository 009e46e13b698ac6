#include "images/registry/client.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/limits.hpp"
#include "images/registry/answers.hpp"

namespace hutch::images {
namespace {

using Kind = TransferError::Kind;

Url api_root(std::string_view scheme, const Endpoint& endpoint) {
  return resolve_url(fmt::format("{}://{}/v2/", scheme, endpoint.host()));
}

std::string accepted_manifests() {
  return fmt::format("Accept: {}, {}, {}, {}", media_type::index, media_type::manifest,
                     media_type::docker_index, media_type::docker_manifest);
}

}  // namespace

RegistryClient::RegistryClient(const Endpoint& endpoint)
    : endpoint_(endpoint),
      authorizer_(endpoint),
      base_(api_root(endpoint.scheme == Endpoint::Scheme::http ? "http" : "https", endpoint)) {}

void RegistryClient::check_access(Http& http) {
  require(persist(http, [&] { return send(http, "", {}); }));
}

std::string RegistryClient::fetch_manifest(Http& http, const std::string& version) {
  std::string body;
  require(persist(http, [&] {
    return send(http, path_of("manifests", version),
                {.headers = {accepted_manifests()},
                 .on_body = collect_in(body, limits::manifest_size, "the manifest")});
  }));
  return body;
}

std::string RegistryClient::fetch_digest(Http& http, const std::string& version) {
  const HttpResponse response = persist(http, [&] {
    return send(http, path_of("manifests", version),
                {.headers = {accepted_manifests()}, .method = HttpRequest::Method::head});
  });
  // The answer to HEAD has no body, so a GET explains a refusal better.
  return response.succeeded() ? response.digest : "";
}

void RegistryClient::fetch_blob(Http& http, const Descriptor& blob, const Sink& sink) {
  const std::string path = path_of("blobs", blob.digest.text());
  std::uint64_t received = 0;
  // A server may ignore the range, and start again from the beginning.
  const auto take_what_is_new = [&](std::uint64_t offset, std::string_view data) {
    if (offset > received) {
      fail(ErrorCode::failed, "the server sent another part of it than was asked for");
    }
    if (offset + data.size() > blob.size) {
      fail(ErrorCode::failed, "it is larger than the {} bytes that its manifest says", blob.size);
    }
    if (offset + data.size() > received) {
      sink(data.substr(received - offset));
      received = offset + data.size();
    }
  };
  const auto attempt = [&] {
    if (received == blob.size) {
      return HttpResponse{.status = 200};
    }
    std::vector<std::string> headers;
    if (received > 0) {
      headers.push_back(fmt::format("Range: bytes={}-", received));
    }
    HttpResponse response =
        send(http, path, {.headers = std::move(headers), .on_body = take_what_is_new});
    if (response.succeeded() && received < blob.size) {
      throw TransferError(Kind::interrupted,
                          fmt::format("{} sent only {} of its {} bytes", response.url.origin(),
                                      received, blob.size));
    }
    return response;
  };
  require(persist(http, attempt, [&] { return received; }));
}

std::string RegistryClient::path_of(std::string_view kind, std::string_view name) const {
  return fmt::format("{}/{}/{}", endpoint_.repository, kind, name);
}

HttpResponse RegistryClient::persist(Http& http, const std::function<HttpResponse()>& attempt,
                                     const std::function<std::uint64_t()>& progress) const {
  const auto describe = [this](const HttpResponse& response) { return explain(response); };
  return with_retries(http, {attempt, describe, [this] { return has_answered_.load(); }, progress});
}

void RegistryClient::require(const HttpResponse& response) const {
  if (!response.succeeded()) {
    throw explain(response);
  }
}

HttpResponse RegistryClient::send(Http& http, const std::string& path, HttpRequest request) {
  request.url = resolve_url(base_.text() + path);
  try {
    return send_authorized(http, request, authorizer_);
  } catch (const TransferError& failure) {
    const bool lacks_tls = failure.kind() == Kind::not_tls || failure.kind() == Kind::unreachable;
    if (!lacks_tls || has_answered_ || !base_.uses_tls() ||
        endpoint_.scheme != Endpoint::Scheme::https_or_http) {
      throw;
    }
  }
  base_ = api_root("http", endpoint_);
  request.url = resolve_url(base_.text() + path);
  return send_authorized(http, request, authorizer_);
}

HttpResponse RegistryClient::send_authorized(Http& http, HttpRequest request,
                                             Authorizer& authorizer) {
  // The registry may put an upload elsewhere, and that place must not get its credentials.
  if (request.url.origin() != base_.origin()) {
    HttpResponse response = http.send(std::move(request));
    response.from_other_origin = true;
    return response;
  }
  // The second renewal is for a token that another thread got, and that has expired since.
  for (int renewals_left = 2;; --renewals_left) {
    request.authorization = authorizer.current();
    HttpResponse response = http.send(request);
    has_answered_ = true;
    // Nor must the target of a redirect.
    if (response.status != 401 || response.from_other_origin || renewals_left == 0) {
      return response;
    }
    if (auto failure = authorizer.renew(http, request.authorization, std::move(response))) {
      return std::move(*failure);
    }
  }
}

Error RegistryClient::explain(const HttpResponse& response) const {
  const std::string message = parse_error_message(response.error_body);
  const auto error = [&](ErrorCode code, std::string_view what, std::string_view advice,
                         int number = 0) {
    return Error(code,
                 fmt::format("{} {} (HTTP {}{}{}); {}", response.url.origin(), what,
                             response.status, message.empty() ? "" : ": ", message, advice),
                 number);
  };
  switch (response.status) {
    case 401:
    case 403:
      return error(
          ErrorCode::failed, "denies access",
          response.from_other_origin
              ? "a redirect led there, so it gets no credentials, and logging in will not help"
              : authorizer_.advice(),
          EKEYREJECTED);
    case 404:
      return error(ErrorCode::not_found, "does not have it", "check the name and the tag");
    case 429:
      return error(ErrorCode::failed, "limits the rate of requests",
                   "wait, log in or use a mirror");
    default:
      break;
  }
  const char* doubt = endpoint_.purpose == Endpoint::Purpose::push
                          ? "check that it is a registry that takes pushes"
                          : "check that it is a registry";
  return error(ErrorCode::failed, "refuses the request",
               is_transient(response.status) ? "try again later" : doubt);
}

}  // namespace hutch::images
