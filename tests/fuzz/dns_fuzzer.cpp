#include "netns/gateway/dns_message.hpp"
#include "netns/policy/host_rule.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using namespace netns;

void check_reply(std::string_view reply) {
  try {
    const std::string kept = dns::keep_only_answers(reply);
    require(dns::keep_only_answers(kept) == kept, "nothing follows the answers");
    require(dns::read_addresses(kept) == dns::read_addresses(reply), "every answer is kept");
  } catch (const Error&) {
    // It is malformed.
  }
}

void check_query(std::string_view message) {
  check_reply(message);
  const auto query = dns::parse_query(message);
  if (!query) {
    return;
  }
  require(message.starts_with(query->echo), "the echo is what came");
  require(!query->name || parse_target(*query->name, 0).host == *query->name,
          "a name is one that a policy can evaluate");
  (void)dns::address_of_reverse_name(query->text);
  const auto host = dns::host_of_service_name(query->text);
  require(!host || query->text.ends_with("." + *host), "a service is below its host");
  const Ip address(192, 0, 2, 1);
  const std::string reply = dns::make_reply(*query, dns::Outcome::found, {&address, 1});
  require(reply.size() <= dns::largest_datagram, "a short reply fits a datagram");
  require(!dns::parse_query(reply), "a reply is never answered");
  require(dns::adopt_reply(*query, reply) == reply, "our own reply needs no change");
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_query)
