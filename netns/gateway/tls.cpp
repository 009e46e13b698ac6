#include "netns/gateway/tls.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/error.hpp"
#include "netns/gateway/authority.hpp"
#include "netns/ip.hpp"
#include "netns/wire.hpp"

namespace hutch::netns {
namespace {

using openssl::own;
using openssl::Owned;
using openssl::require;

constexpr std::string_view setting_up = "set up TLS";

/// OpenSSL only sees memory buffers, under a lock. So a thread that waits for the transport blocks
/// no other.
class TlsStream final : public Stream {
 public:
  TlsStream(Owned<SSL> session, Stream& transport)
      : session_(std::move(session)), transport_(transport) {
    SSL_set0_rbio(session_.get(), own(BIO_new(BIO_s_mem())).release());
    SSL_set0_wbio(session_.get(), own(BIO_new(BIO_s_mem())).release());
  }

  void handshake(std::string_view operation) {
    while (true) {
      ERR_clear_error();
      const int outcome = SSL_get_error(session_.get(), SSL_do_handshake(session_.get()));
      transport_.write(take_output());
      if (outcome == SSL_ERROR_NONE) {
        return;
      }
      if (const long verdict = SSL_get_verify_result(session_.get()); verdict != X509_V_OK) {
        fail(ErrorCode::failed, "cannot {}: its certificate is not trusted: {}", operation,
             X509_verify_cert_error_string(verdict));
      }
      if (outcome != SSL_ERROR_WANT_READ || !fetch_input()) {
        openssl::fail_to(operation);
      }
    }
  }

  [[nodiscard]] bool holds_input() const override {
    const std::lock_guard lock(mutex_);
    return Stream::holds_input() || SSL_has_pending(session_.get()) == 1 ||
           BIO_ctrl_pending(SSL_get_rbio(session_.get())) > 0;
  }

  void write(std::string_view bytes) override {
    if (!bytes.empty()) {
      send([&] {
        require(SSL_write(session_.get(), bytes.data(), static_cast<int>(bytes.size())), "send");
      });
    }
  }

  void finish() noexcept override {
    try {
      send([&] { SSL_shutdown(session_.get()); });
    } catch (const std::exception&) {
      // The peer has gone, and needs no close_notify.
    }
    transport_.finish();
  }

  [[nodiscard]] BorrowedFd socket() const override { return transport_.socket(); }

  [[nodiscard]] std::string protocol() const override {
    const unsigned char* name = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(session_.get(), &name, &size);
    return {name, name + size};
  }

 private:
  std::size_t receive(std::span<char> buffer) override {
    do {
      const std::lock_guard lock(mutex_);
      ERR_clear_error();
      const int count = SSL_read(session_.get(), buffer.data(), static_cast<int>(buffer.size()));
      const int outcome = SSL_get_error(session_.get(), count);
      if (outcome == SSL_ERROR_NONE || outcome == SSL_ERROR_ZERO_RETURN) {
        return std::max(count, 0);
      }
      require(outcome == SSL_ERROR_WANT_READ ? 1 : 0, "receive");
    } while (fetch_input());
    // Many servers send no close_notify. HTTP's own framing tells whether a message is complete.
    return 0;
  }

  bool fetch_input() {
    const std::string bytes = transport_.read();
    const std::lock_guard lock(mutex_);
    return BIO_write(SSL_get_rbio(session_.get()), bytes.data(), static_cast<int>(bytes.size())) >
           0;
  }

  std::string take_output() { return openssl::drain(SSL_get_wbio(session_.get())); }

  void send(const std::function<void()>& encrypt) {
    const std::lock_guard in_order(sending_);
    std::unique_lock lock(mutex_);
    encrypt();
    const std::string records = take_output();
    lock.unlock();
    transport_.write(records);
  }

  Owned<SSL> session_;
  Stream& transport_;
  mutable std::mutex mutex_;
  std::mutex sending_;
};

Owned<SSL_CTX> make_context(const SSL_METHOD* method) {
  Owned<SSL_CTX> context = own(SSL_CTX_new(method), setting_up);
  require(SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION), setting_up);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

/// Without this, OpenSSL would prompt on the terminal.
int give_no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) {
  return -1;
}

std::vector<Owned<X509>> read_certificates(const std::string& pem, std::string_view operation) {
  const Owned<BIO> text = openssl::reader_of(pem);
  std::vector<Owned<X509>> certificates;
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, give_no_passphrase, nullptr)) {
    certificates.emplace_back(next);
  }
  require(static_cast<long>(certificates.size()), operation);
  ERR_clear_error();
  return certificates;
}

void present(const std::string& identity, SSL* session) {
  constexpr std::string_view reading = "read the client certificate and its key";
  const std::vector<Owned<X509>> chain = read_certificates(identity, reading);
  const Owned<EVP_PKEY> key = own(PEM_read_bio_PrivateKey(openssl::reader_of(identity).get(),
                                                          nullptr, give_no_passphrase, nullptr),
                                  reading);
  require(SSL_use_cert_and_key(session, chain[0].get(), key.get(), nullptr, 1), reading);
  for (const Owned<X509>& issuer : std::span(chain).subspan(1)) {
    require(SSL_add1_chain_cert(session, issuer.get()), reading);
  }
}

int choose_protocol(SSL* session, const unsigned char** chosen, unsigned char* size,
                    const unsigned char* offered, unsigned offered_size, void* /*data*/) {
  try {
    const std::string_view bytes(reinterpret_cast<const char*>(offered), offered_size);
    Protocols offer;
    for (WireReader list(bytes); list.left() > 0;) {
      offer.emplace_back(list.counted(1));
    }
    const std::string choice =
        (*static_cast<const TlsServer::Negotiator*>(SSL_get_app_data(session)))(offer);
    if (std::ranges::count(offer, choice) == 0) {
      return SSL_TLSEXT_ERR_NOACK;
    }
    // OpenSSL wants memory that outlives this call.
    *chosen = offered + bytes.find(choice);
    *size = static_cast<unsigned char>(choice.size());
    return SSL_TLSEXT_ERR_OK;
  } catch (const std::exception&) {
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  }
}

}  // namespace

TlsClient::TlsClient(const std::string& more_authorities)
    : context_(make_context(TLS_client_method())) {
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  require(SSL_CTX_set_default_verify_paths(context_.get()), setting_up);
  if (!more_authorities.empty()) {
    for (const Owned<X509>& authority :
         read_certificates(more_authorities, "read the added authorities")) {
      require(X509_STORE_add_cert(SSL_CTX_get_cert_store(context_.get()), authority.get()),
              setting_up);
    }
  }
}

std::unique_ptr<Stream> TlsClient::connect(Stream& transport, const std::string& host,
                                           const std::string& identity,
                                           const Protocols& offer) const {
  Owned<SSL> session = own(SSL_new(context_.get()));
  SSL_set_connect_state(session.get());
  require(SSL_set1_host(session.get(), host.c_str()), setting_up);
  if (!Ip::try_parse(host)) {
    require(SSL_set_tlsext_host_name(session.get(), host.c_str()), setting_up);
  }
  std::string list;
  for (const std::string& protocol : offer) {
    list += wire_number(protocol.size(), 1) + protocol;
  }
  SSL_set_alpn_protos(session.get(), reinterpret_cast<const unsigned char*>(list.data()),
                      static_cast<unsigned>(list.size()));
  if (!identity.empty()) {
    present(identity, session.get());
  }
  auto stream = std::make_unique<TlsStream>(std::move(session), transport);
  stream->handshake(fmt::format("start TLS with {}", host));
  return stream;
}

TlsServer::TlsServer()
    : authority_(std::make_shared<Authority>()), context_(make_context(TLS_server_method())) {
  SSL_CTX_set_alpn_select_cb(context_.get(), choose_protocol, nullptr);
}

std::string TlsServer::authority() const {
  return authority_->certificate();
}

std::unique_ptr<Stream> TlsServer::accept(Stream& transport, const std::string& host,
                                          const Negotiator& negotiate) const {
  Owned<SSL> session = own(SSL_new(context_.get()));
  SSL_set_accept_state(session.get());
  SSL_set_app_data(session.get(), const_cast<Negotiator*>(&negotiate));
  authority_->install_certificate(host, session.get());
  auto stream = std::make_unique<TlsStream>(std::move(session), transport);
  stream->handshake("start TLS with the client, which must trust $SSL_CERT_FILE");
  return stream;
}

}  // namespace hutch::netns
