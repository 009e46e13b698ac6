#pragma once

#include "netns/gateway/http/replacer.hpp"
#include "netns/gateway/stream.hpp"

namespace hutch::netns::http {

/// Passes on a server's frames (RFC 6455) until it closes, with `masks` applied to each message.
void pump_masked_frames(Stream& server, Stream& client, const Replacements& masks);

}  // namespace hutch::netns::http
