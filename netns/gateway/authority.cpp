#include "netns/gateway/authority.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/text.hpp"
#include "netns/ip.hpp"

namespace hutch::netns {
namespace {

using openssl::own;
using openssl::Owned;
using openssl::require;

constexpr std::string_view issuing = "make a certificate";
constexpr long day = 24 * 60 * 60;

using Extensions = std::initializer_list<std::pair<int, std::string>>;

Owned<EVP_PKEY> make_key() {
  return own(EVP_EC_gen("P-256"), "make a key");
}

/// Without an `issuer`, the certificate is self-signed.
Owned<X509> issue(const std::string& title, EVP_PKEY* key, long days, Extensions extensions,
                  X509* issuer, EVP_PKEY* issuer_key) {
  Owned<X509> owner = own(X509_new());
  X509* certificate = owner.get();
  issuer = issuer != nullptr ? issuer : certificate;
  const auto serial = parse_integer<std::uint64_t>(random_hex(16), 16).value();
  require(X509_set_version(certificate, X509_VERSION_3), issuing);
  require(ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial), issuing);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -day);
  X509_gmtime_adj(X509_getm_notAfter(certificate), days * day);
  require(
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(title.c_str()), -1, -1, 0),
      issuing);
  require(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)), issuing);
  require(X509_set_pubkey(certificate, key), issuing);

  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const auto extension =
        own(X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()), issuing);
    require(X509_add_ext(certificate, extension.get(), -1), issuing);
  }
  require(X509_sign(certificate, issuer_key, EVP_sha256()), issuing);
  return owner;
}

}  // namespace

Authority::Authority()
    : key_(make_key()),
      server_key_(make_key()),
      certificate_(issue("Hutch sandbox " + random_hex(12), key_.get(), 3650,
                         {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                          {NID_key_usage, "critical,keyCertSign,cRLSign"},
                          {NID_subject_key_identifier, "hash"}},
                         nullptr, key_.get())) {}

std::string Authority::certificate() const {
  const Owned<BIO> text = own(BIO_new(BIO_s_mem()));
  require(PEM_write_bio_X509(text.get(), certificate_.get()), issuing);
  return openssl::drain(text.get());
}

void Authority::install_certificate(const std::string& host, SSL* server) const {
  // `host` has been validated, so it holds no character that is special in this syntax.
  const Owned<X509> certificate =
      issue("Hutch gateway", server_key_.get(), 30,
            {{NID_subject_alt_name, (Ip::try_parse(host) ? "IP:" : "DNS:") + host},
             {NID_basic_constraints, "critical,CA:FALSE"},
             {NID_key_usage, "critical,digitalSignature"},
             {NID_ext_key_usage, "serverAuth"},
             {NID_authority_key_identifier, "keyid"}},
            certificate_.get(), key_.get());
  require(SSL_use_cert_and_key(server, certificate.get(), server_key_.get(), nullptr, 1), issuing);
}

}  // namespace hutch::netns
