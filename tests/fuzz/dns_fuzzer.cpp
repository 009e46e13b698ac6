#include "netns/gateway/dns_message.hpp"
#include "netns/policy/host_rule.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using namespace netns;

void check_query(std::string_view message) {
  const auto query = dns::parse_query(message);
  if (!query) {
    return;
  }
  require(message.starts_with(query->echo), "the echo is what came");
  require(!query->name || parse_target(*query->name, 0).host == *query->name,
          "a name is one that a policy can evaluate");
  const Ip address(192, 0, 2, 1);
  const std::string reply = dns::make_reply(*query, dns::Outcome::found, {&address, 1});
  require(reply.size() <= dns::largest_datagram, "a short reply fits a datagram");
  require(!dns::parse_query(reply), "a reply is never answered");
  require(dns::adopt_reply(*query, reply) == reply, "our own reply needs no change");
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_query)
