#include "base/error.hpp"
#include "base/message_codec.hpp"
#include "netns/event_codec.hpp"
#include "netns/gateway/protocol.hpp"
#include "netns/networks.hpp"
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

HUTCH_JSON_OBJECT(BridgeHolder, key("pid", self.pid), key("descriptor", self.descriptor),
                  key("inode", self.inode))
HUTCH_JSON_OBJECT(BridgePort, key("address", self.address), key("subnet", self.subnet))
HUTCH_JSON_OBJECT(Network, key("id", self.id), key("name", self.name), key("created", self.created),
                  key("internal", self.internal), key("subnet", self.subnet),
                  key("gateway", self.gateway), key("ip_range", self.ip_range),
                  key("labels", self.labels))
HUTCH_JSON_OBJECT(Member, key("address", self.address), key("sandbox_id", self.sandbox_id),
                  key("sandbox_name", self.sandbox_name), key("aliases", self.aliases),
                  key("names", self.names), key("holder", self.holder))

namespace protocol {
HUTCH_JSON_OBJECT(Enforce, key("policy", self.policy))
HUTCH_JSON_OBJECT(Authority, key("certificate", self.certificate))
HUTCH_JSON_OBJECT(Report, key("event", self.event))
HUTCH_JSON_OBJECT(OpenVault, key("vault", self.vault))
HUTCH_JSON_OBJECT(FindMembers, key("host", self.host), key("address", self.address))
HUTCH_JSON_OBJECT(Members, key("addresses", self.addresses), key("host", self.host))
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

std::string encode_network(const Network& network) {
  return Json(network).dump();
}

Network decode_network(std::string_view json) {
  return parse_json(json);
}

std::string encode_member(const Member& member) {
  return Json(member).dump();
}

Member decode_member(std::string_view json) {
  return parse_json(json);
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
HUTCH_MESSAGE(hutch::netns::protocol::FindMembers);
HUTCH_MESSAGE(hutch::netns::protocol::Members);
HUTCH_MESSAGE(hutch::netns::BridgeHolder);
HUTCH_MESSAGE(hutch::netns::BridgePort);
