#pragma once

#include <string>

#include "netns/gateway/dns_message.hpp"
#include "netns/gateway/gateway.hpp"

// The sandbox's name server. With an allow-list it never asks another, so a query carries nothing
// out.
namespace hutch::netns {

std::string answer_query(Gateway& gateway, const dns::Query& query);

/// DNS over TCP, until the client closes.
void answer_queries(Gateway& gateway, Stream& client);

}  // namespace hutch::netns
