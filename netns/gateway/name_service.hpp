#pragma once

#include <string>

#include "netns/gateway/dns_message.hpp"
#include "netns/gateway/gateway.hpp"

// The sandbox's DNS server. With an allow-list it asks another server only about allowed names, so
// a query cannot carry data anywhere else.
namespace hutch::netns {

std::string answer_query(Gateway& gateway, const dns::Query& query);

/// Serves DNS over TCP, until the client closes.
void answer_queries(Gateway& gateway, Stream& client);

}  // namespace hutch::netns
