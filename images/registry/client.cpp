#include "images/registry/client.hpp"

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/limits.hpp"
#include "images/registry/answers.hpp"
#include "images/registry/protocol.hpp"

namespace hutch::images {
namespace {

using Kind = TransferError::Kind;

constexpr int most_failures = 50;
constexpr int most_failures_in_a_row = 6;
constexpr std::chrono::milliseconds first_delay{200};
constexpr std::chrono::seconds longest_delay{60};

Url api_root(std::string_view scheme, const Endpoint& endpoint) {
  return resolve_url(fmt::format("{}://{}/v2/", scheme, endpoint.host()));
}

bool is_transient(long status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

}  // namespace

std::optional<std::chrono::milliseconds> Backoff::next_delay(bool made_progress,
                                                             std::chrono::seconds asked) {
  failures_in_a_row_ = made_progress ? 1 : failures_in_a_row_ + 1;
  if (++failures_ >= most_failures || failures_in_a_row_ >= most_failures_in_a_row ||
      asked > longest_delay) {
    return std::nullopt;
  }
  return std::max<std::chrono::milliseconds>(first_delay * (1 << (failures_in_a_row_ - 1)),
                                             std::max(asked, std::chrono::seconds(0)));
}

RegistryClient::RegistryClient(const Endpoint& endpoint)
    : endpoint_(endpoint),
      authorizer_(endpoint),
      base_(api_root(endpoint.scheme == Endpoint::Scheme::http ? "http" : "https", endpoint)) {}

void RegistryClient::check_access(Http& http) {
  std::string body;
  with_retries(http, [&] {
    return fetch(http, "", {}, collect_in(body, limits::manifest_size, "the answer"));
  });
}

std::string RegistryClient::fetch_manifest(Http& http, const std::string& version) {
  const std::string path = fmt::format("{}/manifests/{}", endpoint_.repository, version);
  const std::string accept =
      fmt::format("Accept: {}, {}, {}, {}", media_type::index, media_type::manifest,
                  media_type::docker_index, media_type::docker_manifest);
  std::string body;
  with_retries(http, [&] {
    return fetch(http, path, {accept}, collect_in(body, limits::manifest_size, "the manifest"));
  });
  return body;
}

void RegistryClient::fetch_blob(Http& http, const Descriptor& blob, const Sink& sink) {
  const std::string path = fmt::format("{}/blobs/{}", endpoint_.repository, blob.digest.text());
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
    HttpResponse response = fetch(http, path, std::move(headers), take_what_is_new);
    if (response.succeeded() && received < blob.size) {
      throw TransferError(Kind::interrupted, fmt::format("{} sent only {} of its {} bytes",
                                                         response.origin, received, blob.size));
    }
    return response;
  };
  with_retries(http, attempt, [&] { return received; });
}

void RegistryClient::with_retries(Http& http, const std::function<HttpResponse()>& attempt,
                                  const std::function<std::uint64_t()>& progress) {
  Backoff backoff;
  while (true) {
    const std::uint64_t before = progress();
    HttpResponse response;
    std::optional<Error> error;
    bool transient = false;
    try {
      response = attempt();
      if (response.succeeded()) {
        return;
      }
      error = explain(response);
      transient = is_transient(response.status);
    } catch (const TransferError& failure) {
      error = failure;
      // A registry that was never reached is more likely mistyped than busy.
      transient = failure.kind() == Kind::interrupted ||
                  (has_answered_ && failure.kind() != Kind::permanent);
    }
    const auto delay =
        transient ? backoff.next_delay(progress() > before, response.retry_after) : std::nullopt;
    if (!delay) {
      throw Error(*error);
    }
    http.worker().send(RetryNote{
        fmt::format("Retrying in {} ms: {}", delay->count(), cut(error->message(), ';').before)});
    std::this_thread::sleep_for(*delay);
  }
}

HttpResponse RegistryClient::fetch(Http& http, const std::string& path,
                                   std::vector<std::string> headers, BodySink on_body) {
  HttpRequest request{.url = resolve_url(base_.text() + path),
                      .headers = std::move(headers),
                      .on_body = std::move(on_body)};
  try {
    return send_authorized(http, request);
  } catch (const TransferError& failure) {
    const bool lacks_tls = failure.kind() == Kind::not_tls || failure.kind() == Kind::unreachable;
    if (!lacks_tls || has_answered_ || !base_.uses_tls() ||
        endpoint_.scheme != Endpoint::Scheme::https_or_http) {
      throw;
    }
  }
  base_ = api_root("http", endpoint_);
  request.url = resolve_url(base_.text() + path);
  return send_authorized(http, request);
}

HttpResponse RegistryClient::send_authorized(Http& http, HttpRequest request) {
  // The second renewal is for a token that another thread got, and that has expired since.
  for (int renewals_left = 2;; --renewals_left) {
    request.authorization = authorizer_.current();
    HttpResponse response = http.send(request);
    has_answered_ = true;
    // The target of a redirect must not get the registry's credentials.
    if (response.status != 401 || response.from_other_origin || renewals_left == 0) {
      return response;
    }
    if (auto failure = authorizer_.renew(http, request.authorization, std::move(response))) {
      return std::move(*failure);
    }
  }
}

Error RegistryClient::explain(const HttpResponse& response) const {
  const std::string message = parse_error_message(response.error_body);
  const auto error = [&](ErrorCode code, std::string_view what, std::string_view advice) {
    return Error(code, fmt::format("{} {} (HTTP {}{}{}); {}", response.origin, what,
                                   response.status, message.empty() ? "" : ": ", message, advice));
  };
  switch (response.status) {
    case 401:
    case 403:
      return error(
          ErrorCode::failed, "denies access",
          response.from_other_origin
              ? "a redirect led there, so it gets no credentials, and logging in will not help"
              : authorizer_.advice());
    case 404:
      return error(ErrorCode::not_found, "does not have it", "check the name and the tag");
    case 429:
      return error(ErrorCode::failed, "limits the rate of requests",
                   "wait, log in or use a mirror");
    default:
      return error(
          ErrorCode::failed, "refuses the request",
          is_transient(response.status) ? "try again later" : "check that it is a registry");
  }
}

}  // namespace hutch::images
