// hutch-registry talks to one registry, or fetches one URL, as images/registry/protocol.hpp says.
// It reads the host's settings and is then confined, before libcurl sees a byte from the network.

#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "base/confinement.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "images/registry/client.hpp"
#include "images/registry/protocol.hpp"
#include "images/registry/url_client.hpp"
#include "images/stream/source.hpp"

namespace hutch::images {
namespace {

/// Tells the worker how far a transfer has come, once for each chunk.
class Milestones {
 public:
  explicit Milestones(const Channel& worker) : worker_(worker) {}

  void operator()(std::uint64_t offset) {
    if (offset < noted_ || offset - noted_ >= chunk_size) {
      worker_.send(ProgressNote{noted_ = offset});
    }
  }

 private:
  const Channel& worker_;
  std::uint64_t noted_ = 0;
};

void fetch_blob(RegistryClient& client, Http& http, Message& message) {
  const auto request = message.as<BlobRequest>();
  const Fd file = message.take_fd();
  Milestones reached(http.worker());
  std::uint64_t size = 0;
  const Descriptor blob{.digest = Digest::parse(request.digest), .size = request.size};
  client.fetch_blob(http, blob, [&](std::string_view data) {
    write_all(file, data);
    reached(size += data.size());
  });
}

Served serve_request(RegistryClient& client, Http& http, Message& message) {
  if (message.is<DigestRequest>()) {
    return {.digest = client.fetch_digest(http, message.as<DigestRequest>().version)};
  }
  if (message.is<PresenceRequest>()) {
    const auto request = message.as<PresenceRequest>();
    const Digest digest = Digest::parse(request.digest);
    return {request.source.empty() ? client.has_blob(http, digest)
                                   : client.mount_blob(http, digest, request.source)};
  }
  if (message.is<ManifestUpload>()) {
    const auto request = message.as<ManifestUpload>();
    const Fd file = message.take_fd();
    const auto digest =
        client.put_manifest(http, request.tag, request.media_type, {file, {.size = request.size}});
    return {digest.has_value(), digest.value_or("")};
  }
  if (message.is<UrlRequest>()) {
    return fetch_url(http, message.as<UrlRequest>().url, message.take_fd(),
                     Milestones(http.worker()));
  }

  if (message.is<BlobUpload>()) {
    const auto request = message.as<BlobUpload>();
    const Fd file = message.take_fd();
    client.put_blob(http, Digest::parse(request.digest),
                    {file, {.size = request.size}, Milestones(http.worker())});
  } else if (message.is<BlobRequest>()) {
    fetch_blob(client, http, message);
  } else if (message.is<ManifestRequest>()) {
    write_all(message.take_fd(),
              client.fetch_manifest(http, message.as<ManifestRequest>().version));
  } else {
    message.as<AccessRequest>();
    client.check_access(http);
  }
  return {};
}

/// Serves one session, until it is closed or has an error.
void serve(RegistryClient& client, const HttpSettings& settings, const Channel& worker) try {
  Http http(client.endpoint(), settings, worker);
  while (auto request = worker.try_receive()) {
    worker.send(serve_request(client, http, *request));
  }
} catch (const std::exception&) {
  worker.send_error(current_error());
}

/// This exits instead of returning, since detached threads still use its local variables.
[[noreturn]] void run(const Channel& worker) {
  const Endpoint endpoint = worker.expect<Begin>().endpoint;
  const HttpSettings settings = HttpSettings::read(endpoint);
  confine_network_client({worker.fd()});
  RegistryClient client(endpoint);
  try {
    worker.send(Served{});
    while (auto message = worker.try_receive()) {
      std::thread(serve, std::ref(client), std::cref(settings),
                  Channel(message->take_fd(), "the image worker"))
          .detach();
    }
  } catch (const std::exception&) {
    worker.send_error(current_error());
  }
  ::_exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace hutch::images

int main() {
  return hutch::run_helper("the image worker", hutch::images::run);
}
