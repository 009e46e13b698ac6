#include "images/registry/http.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "images/registry/protocol.hpp"

namespace hutch::images {
namespace {

constexpr int most_redirects = 10;

/// Only 307 and 308 ask for the same method again.
bool is_redirected(const HttpRequest& request, long status) {
  return !request.form && (status == 307 || status == 308 ||
                           (request.only_reads() && status >= 301 && status <= 303));
}

}  // namespace

Http::Http(const Endpoint& endpoint, const HttpSettings& settings, const Channel& worker)
    : endpoint_(endpoint), settings_(settings), worker_(worker), curl_(settings.authorities) {}

HttpResponse Http::send(HttpRequest request) {
  const std::string asked = request.url.origin();
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    HttpResponse response = send_once(request);
    if (!is_redirected(request, response.status)) {
      response.from_other_origin = response.url.origin() != asked;
      return response;
    }
    Url next = response.next_url();
    if (next.origin() != request.url.origin()) {
      request.authorization.clear();
    }
    request.url = std::move(next);
  }
  fail(ErrorCode::failed, "{} redirects more than {} times", request.url.origin(), most_redirects);
}

HttpResponse Http::send_once(const HttpRequest& request) {
  require_secure(request.url);
  try {
    return curl_.perform(request, route(request.url));
  } catch (const TransferError&) {
    resolved_.clear();  // The server may have moved.
    throw;
  }
}

/// This also applies to where the registry sends us, such as a token service or a blob's storage.
void Http::require_secure(const Url& url) const {
  const bool stays_on_host = url.is_loopback() && endpoint_.scheme != Endpoint::Scheme::https;
  if (url.uses_tls() || stays_on_host || endpoint_.plain_http) {
    return;
  }
  if (endpoint_.purpose == Endpoint::Purpose::download) {
    fail(ErrorCode::failed, "it redirects to {}, which has no TLS", url.origin());
  }
  fail(ErrorCode::failed, "the registry points to {}, which has no TLS; --plain-http allows that",
       url.origin());
}

HttpRoute Http::route(const Url& url) {
  std::vector<std::string> entries;
  const auto server_of = [](const Url& destination) {
    return fmt::format("{}:{}", destination.host, destination.port_number());
  };
  // libcurl takes "localhost" for loopback whatever the resolver says, and plain HTTP relies on
  // that.
  const auto is_known = [&](const Url& destination) {
    return destination.host == "localhost" || destination.host.starts_with('[') ||
           resolved_.contains(server_of(destination));
  };
  const auto take_answer = [&](const Url& destination) {
    const auto answer = worker_.expect<AddressAnswer>();
    if (answer.addresses.empty()) {
      throw unreachable_error(
          url, fmt::format("cannot resolve {}: {}", destination.host, answer.failure));
    }
    if (!is_known(destination)) {
      entries.push_back(server_of(destination) + ":" + join(answer.addresses, ","));
      resolved_.insert(server_of(destination));
    }
  };
  const auto resolve = [&](const Url& destination) {
    if (!is_known(destination)) {
      worker_.send(AddressQuestion{destination.host});
      take_answer(destination);
    }
  };

  const std::string proxy = settings_.proxy_for(url);
  const std::optional<Url> proxy_url = Url::parse(proxy);
  // These two kinds of proxy are given an address, and the others the name.
  const bool needs_addresses =
      !proxy_url || proxy_url->scheme == "socks4" || proxy_url->scheme == "socks5";
  if (endpoint_.purpose == Endpoint::Purpose::download) {
    // libcurl must use the very addresses that were judged, and not those of an earlier answer.
    resolved_.erase(server_of(url));
    worker_.send(DestinationQuestion{url.host, url.port_number(), needs_addresses});
    needs_addresses ? take_answer(url) : (void)worker_.expect<AddressAnswer>();
  } else if (needs_addresses) {
    resolve(url);
  }
  if (proxy_url) {
    resolve(*proxy_url);
  }
  return {proxy, std::move(entries)};
}

}  // namespace hutch::images
