#include "base/error.hpp"
#include "base/message_codec.hpp"
#include "netns/event_codec.hpp"
#include "netns/gateway/protocol.hpp"
#include "netns/policy/json.hpp"
#include "netns/policy/secret.hpp"
#include "netns/vaults.hpp"

// The names here are the format of the store, and of messages to a gateway that may be newer than
// its supervisor. Add to them freely, and never rename one.

namespace hutch::netns {
NLOHMANN_JSON_SERIALIZE_ENUM(Secret::Kind, {{Secret::Kind::bearer_token, "bearer_token"},
                                            {Secret::Kind::login, "login"},
                                            {Secret::Kind::proxy_login, "proxy_login"},
                                            {Secret::Kind::path_token, "path_token"}})
HUTCH_JSON_OBJECT(Secret, key("name", self.name), key("value", self.value),
                  key("placeholder", self.placeholder), key("hosts", self.hosts),
                  key("in_headers", self.in_headers), key("in_body", self.in_body),
                  key("urls", self.urls), key("http_hosts", self.http_hosts),
                  key("in_query", self.in_query), key("kind", self.kind))

namespace protocol {
HUTCH_JSON_OBJECT(Enforce, key("policy", self.policy))
HUTCH_JSON_OBJECT(Authority, key("certificate", self.certificate))
HUTCH_JSON_OBJECT(Report, key("event", self.event))
HUTCH_JSON_OBJECT(OpenVault, key("vault", self.vault))
}  // namespace protocol

constexpr int vault_format = 1;

std::string encode_vault(const Secrets& secrets) {
  return Json{{"format", vault_format}, {"secrets", secrets}}.dump();
}

Secrets decode_vault(std::string_view text) {
  try {
    const Json vault = parse_json(text);
    if (vault.at("format") != vault_format) {
      fail(ErrorCode::unsupported, "it was written by a newer Hutch; upgrade this one");
    }
    return vault.at("secrets");
  } catch (const Json::exception&) {
    // The library's message would quote the file.
    fail(ErrorCode::failed, "its file is damaged; remove the vault, and set its secrets again");
  }
}

std::string encode_event(const NetworkEvent& event) {
  return Json(event).dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::optional<NetworkEvent> decode_event(std::string_view line) {
  const Json json = try_parse_json(line);
  return json.is_object() ? std::optional(json.get<NetworkEvent>()) : std::nullopt;
}

}  // namespace hutch::netns

HUTCH_MESSAGE(hutch::netns::protocol::Enforce);
HUTCH_MESSAGE(hutch::netns::protocol::Authority);
HUTCH_MESSAGE(hutch::netns::protocol::Report);
HUTCH_MESSAGE(hutch::netns::protocol::OpenVault);
