#include "base/message_codec.hpp"
#include "images/registry/protocol.hpp"

namespace hutch::images {

HUTCH_JSON_OBJECT(Endpoint, key("registry", self.registry), key("repository", self.repository),
                  key("scheme", self.scheme), key("plain_http", self.plain_http),
                  key("authorities", self.authorities), key("purpose", self.purpose))
HUTCH_JSON_OBJECT(Credentials, key("user", self.user), key("password", self.password),
                  key("identity_token", self.identity_token),
                  key("registry_token", self.registry_token), key("source", self.source))
HUTCH_JSON_OBJECT(CredentialSearch, key("found", self.found), key("failure", self.failure))

HUTCH_JSON_OBJECT(Begin, key("endpoint", self.endpoint))
HUTCH_JSON_OBJECT(ManifestRequest, key("version", self.version))
HUTCH_JSON_OBJECT(BlobRequest, key("digest", self.digest), key("size", self.size))
HUTCH_JSON_OBJECT(DigestRequest, key("version", self.version))
HUTCH_JSON_OBJECT(PresenceRequest, key("digest", self.digest), key("source", self.source))
HUTCH_JSON_OBJECT(BlobUpload, key("digest", self.digest), key("size", self.size))
HUTCH_JSON_OBJECT(ManifestUpload, key("tag", self.tag), key("media_type", self.media_type),
                  key("size", self.size))
HUTCH_JSON_OBJECT(UrlRequest, key("url", self.url))
HUTCH_JSON_OBJECT(Served, key("accepted", self.accepted), key("digest", self.digest),
                  key("size", self.size), key("modified", self.modified))
HUTCH_JSON_OBJECT(ProgressNote, key("size", self.size))
HUTCH_JSON_OBJECT(RetryNote, key("line", self.line))
HUTCH_JSON_OBJECT(AddressQuestion, key("host", self.host))
HUTCH_JSON_OBJECT(DestinationQuestion, key("host", self.host), key("port", self.port),
                  key("needs_addresses", self.needs_addresses))
HUTCH_JSON_OBJECT(AddressAnswer, key("addresses", self.addresses), key("failure", self.failure))
HUTCH_JSON_OBJECT(CredentialsAnswer, key("search", self.search))

}  // namespace hutch::images

HUTCH_MESSAGE(hutch::images::Begin);
HUTCH_MESSAGE(hutch::images::ManifestRequest);
HUTCH_MESSAGE(hutch::images::BlobRequest);
HUTCH_MESSAGE(hutch::images::DigestRequest);
HUTCH_MESSAGE(hutch::images::PresenceRequest);
HUTCH_MESSAGE(hutch::images::BlobUpload);
HUTCH_MESSAGE(hutch::images::ManifestUpload);
HUTCH_MESSAGE(hutch::images::UrlRequest);
HUTCH_MESSAGE(hutch::images::Served);
HUTCH_MESSAGE(hutch::images::DestinationQuestion);
HUTCH_MESSAGE(hutch::images::ProgressNote);
HUTCH_MESSAGE(hutch::images::RetryNote);
HUTCH_MESSAGE(hutch::images::AddressQuestion);
HUTCH_MESSAGE(hutch::images::AddressAnswer);
HUTCH_MESSAGE(hutch::images::CredentialsAnswer);
