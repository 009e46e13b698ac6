#pragma once

#include "netns/gateway/http/message.hpp"
#include "netns/gateway/http/rewriting.hpp"

// These forward one message, whose body may change in length.
namespace hutch::netns::http {

/// `head` takes the place of the request's own.
void forward_request(MessageSource& request, Head head, const Replacements& in_body,
                     MessageSink& server);

/// A body that holds no secret keeps its bytes, unless the server compressed it on the fly.
void forward_response(MessageSource& response, const Masking& masking, MessageSink& client);

/// Returns true if `forward_request` reads all of the body before it sends anything.
bool is_buffered(const Head& request, const Replacements& in_body);

}  // namespace hutch::netns::http
