#pragma once

#include "netns/gateway/http/relay.hpp"

namespace hutch::netns::http {

/// Like `relay`, between a client and a server that both speak HTTP/2.
void relay_http2(Stream& client, Stream& server, const RelayOptions& options);

}  // namespace hutch::netns::http
