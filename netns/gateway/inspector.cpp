#include "netns/gateway/inspector.hpp"

#include "base/error.hpp"
#include "netns/gateway/http/failure.hpp"
#include "netns/gateway/http/relay.hpp"
#include "netns/gateway/proxy_tunnel.hpp"

namespace hutch::netns {

Inspector::Inspector(Gateway& gateway, const Upstream& upstream, Target target, Reports reports)
    : gateway_(gateway),
      upstream_(upstream),
      target_(std::move(target)),
      reports_(std::move(reports)),
      has_secrets_(secrets_for(target_).must_inspect) {}

bool Inspector::try_carry(Stream& client, DetectedProtocol::Kind detected) const {
  const Route route{client, upstream_.stream(), {false, target_}};
  if (detected == DetectedProtocol::Kind::http) {
    carry_plain(route);
    return true;
  }
  if (detected == DetectedProtocol::Kind::tls && has_secrets_) {
    intercept(route);
    return true;
  }
  if (detected == DetectedProtocol::Kind::other && has_secrets_) {
    if (const auto login = secrets_for(target_).proxy_login_for(route.site)) {
      carry_tunnel(route, open_socks_tunnel(client, route.server, *login));
      return true;
    }
  }
  return false;
}

void Inspector::carry_to_proxy(Stream& client) const {
  http::RelayOptions options = relay_options({false, target_});
  options.proxy_credentials = upstream_.proxy_credentials();
  http::relay(client, upstream_.stream(), options);
}

void Inspector::carry_plain(const Route& route) const {
  if (route.client.starts_with("PRI * HTTP/2.0")) {
    return http::relay_http2(route.client, route.server, relay_options(route.site));
  }
  carry_http1(route);
}

void Inspector::carry_http1(const Route& route) const {
  const auto login =
      has_secrets_ ? secrets_for(route.site.target).proxy_login_for(route.site) : std::nullopt;
  if (login && route.client.starts_with("CONNECT ")) {
    return carry_tunnel(route, open_http_tunnel(route.client, route.server, *login));
  }
  http::relay(route.client, route.server, relay_options(route.site));
}

/// The server chooses among the protocols that the client offers, as it would without us.
void Inspector::intercept(const Route& route) const {
  const HttpUrl site{true, route.site.target};
  std::unique_ptr<Stream> server;
  std::optional<Error> failure;
  const auto connect = [&](Protocols offer) {
    std::erase_if(offer, [](const std::string& protocol) {
      return protocol != http1_protocol && protocol != http2_protocol;
    });
    try {
      // The client sends a second hello if it guessed the wrong group for its key share.
      if (!server && !failure) {
        const TlsClient* own = gateway_.vaults.tls_client_for_build(*gateway_.enforcer.policy());
        server = (own != nullptr ? *own : upstream_.tls_client())
                     .connect(route.server, site.target.host, {}, offer);
      }
    } catch (const Error& error) {
      reports_.on_failure();
      failure = error;
    }
    return server ? server->protocol() : http1_protocol;
  };
  const std::unique_ptr<Stream> client =
      gateway_.tls_server.value().accept(route.client, site.target.host, connect);

  if (connect({}) == http2_protocol) {
    http::relay_http2(*client, *server, relay_options(site));
  } else if (failure) {
    // A client would reject a response that arrives before it has sent its request.
    (void)client->read();
    http::answer_with_failure(*client, http::Failure::bad_gateway, failure->message());
    http::discard_input(*client);
  } else {
    carry_http1({*client, *server, site});
  }
}

void Inspector::carry_tunnel(const Route& route, const std::optional<Target>& target) const {
  reports_.on_request();
  if (!target || !secrets_for(*target).must_inspect) {
    return join_streams(gateway_.loop, route.client, route.server);
  }
  constexpr std::string_view tls_handshake = "\x16";
  const Route inner{route.client, route.server, {false, *target}};
  route.client.starts_with(tls_handshake) ? intercept(inner) : carry_plain(inner);
}

http::SiteSecrets Inspector::secrets_for(const Target& target) const {
  return gateway_.vaults.secrets_for(*gateway_.enforcer.policy(), target);
}

http::RelayOptions Inspector::relay_options(const HttpUrl& site) const {
  return {.site = site,
          .secrets = [this](const Target& target) { return secrets_for(target); },
          .on_request = reports_.on_request,
          .on_failure = reports_.on_failure};
}

bool begins_with_http2_settings(std::string_view bytes) {
  // After three bytes of length come the frame's type, no flags, and the stream 0.
  constexpr std::string_view settings("\4\0\0\0\0\0", 6);
  return bytes.starts_with('\0') && bytes.size() > 3 && bytes.substr(3).starts_with(settings);
}

}  // namespace hutch::netns
