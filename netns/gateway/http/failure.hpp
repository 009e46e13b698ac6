#pragma once

#include <string_view>

#include "netns/gateway/http/message.hpp"

namespace hutch::netns::http {

enum class Failure { bad_request = 400, forbidden = 403, bad_gateway = 502 };

/// Sends an error response on the server's behalf.
void send_failure(MessageSink& client, Failure failure, std::string_view reason,
                  Fields fields = {});
/// Sends such a response in HTTP/1, and half-closes the connection.
void answer_with_failure(Stream& client, Failure failure, std::string_view reason) noexcept;

/// Closing with unread input would reset the connection, and the client might lose its response.
void discard_input(Stream& client) noexcept;

}  // namespace hutch::netns::http
