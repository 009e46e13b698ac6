// hutch-registry talks to one registry for the image worker, as images/registry/protocol.hpp says.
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
#include "images/stream/source.hpp"

namespace hutch::images {
namespace {

void fetch_blob(RegistryClient& client, Http& http, Message& message) {
  const auto request = message.as<BlobRequest>();
  const Fd file = message.take_fd();
  std::uint64_t size = 0;
  std::uint64_t noted = 0;
  const Descriptor blob{.digest = Digest::parse(request.digest), .size = request.size};
  client.fetch_blob(http, blob, [&](std::string_view data) {
    write_all(file, data);
    size += data.size();
    if (size - noted >= chunk_size) {
      http.worker().send(ProgressNote{noted = size});
    }
  });
}

/// Serves one session, until it is closed or has an error.
void serve(RegistryClient& client, const HttpSettings& settings, const Channel& worker) try {
  Http http(client.endpoint(), settings, worker);
  while (auto request = worker.try_receive()) {
    if (request->is<BlobRequest>()) {
      fetch_blob(client, http, *request);
    } else if (request->is<ManifestRequest>()) {
      write_all(request->take_fd(),
                client.fetch_manifest(http, request->as<ManifestRequest>().version));
    } else {
      request->as<AccessRequest>();
      client.check_access(http);
    }
    worker.send(Served{});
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
