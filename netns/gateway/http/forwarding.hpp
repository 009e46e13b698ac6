#pragma once

#include "netns/gateway/http/reader.hpp"
#include "netns/gateway/http/replacer.hpp"

// How one message goes on when its body may change in length.
namespace hutch::netns::http {

/// `head` takes the place of the request's own.
void forward_request(Reader& request, Head head, const Replacements& in_body, const Sink& server);

/// Returns false if only the end of the connection can tell the client where the body ends.
bool forward_response(Reader& response, const Replacements& masks, bool client_is_old,
                      const Sink& client);

/// Whether `forward_request` reads all of the body before it sends anything.
bool is_held_back(const Head& request, const Replacements& in_body);

}  // namespace hutch::netns::http
