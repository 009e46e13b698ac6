#include "runtime/config/networks.hpp"

#include <gmock/gmock.h>

#include "netns/gateway/dns_message.hpp"
#include "netns/subnets.hpp"
#include "runtime/sandbox/plan/membership.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::test {
namespace {

using namespace std::string_literals;
using netns::Ip;
using netns::IpRange;
using netns::Subnet;
using sandbox::NetworkMode;
using sandbox::Record;

TEST(Subnets, AFreeAddressIsNeitherTheGatewayNorAnEndOfTheSubnet) {
  const Subnet subnet = Subnet::parse("10.0.0.0/29", "10.0.0.3", "");
  std::vector<Ip> taken;
  std::vector<std::uint32_t> hosts;
  while (const auto address = subnet.first_free(taken)) {
    taken.push_back(*address);
    hosts.push_back(address->number() & 0xff);
  }
  EXPECT_THAT(hosts, testing::ElementsAre(1, 2, 4, 5, 6));
  EXPECT_REFUSED(subnet.check_address({10, 0, 0, 3}), "gateway");
  EXPECT_REFUSED(subnet.check_address({10, 0, 0, 7}), "no host's address");
}

TEST(Subnets, OnlyOneThatMembersCanUseIsAccepted) {
  EXPECT_REFUSED(Subnet::parse("10.0.0.0/31", "", ""), "8 to 30 bits");
  EXPECT_REFUSED(Subnet::parse("fd00::/64", "", ""), "only IPv4");
  EXPECT_REFUSED(Subnet::parse("127.1.0.0/16", "", ""), "loopback");
  EXPECT_REFUSED(Subnet::parse("198.19.0.0/24", "", ""), "Hutch's own");
  EXPECT_REFUSED(Subnet::parse("10.0.0.0/24", "10.0.1.1", ""), "gateway");
  EXPECT_REFUSED(Subnet::parse("10.0.0.0/24", "", "10.0.0.0/16"), "not within");
}

TEST(Subnets, TheDefaultsOutlastThoseOfDocker) {
  std::vector<IpRange> taken = {IpRange::parse("172.16.0.0/12"), IpRange::parse("192.168.1.0/24")};
  EXPECT_EQ(netns::choose_subnet(taken).text(), "192.168.16.0/20");
  taken.push_back(IpRange::parse("192.168.0.0/16"));
  EXPECT_EQ(netns::choose_subnet(taken).text(), "10.224.0.0/22");
  taken.push_back(IpRange::parse("10.0.0.0/8"));
  EXPECT_REFUSED(netns::choose_subnet(taken), "--subnet");
}

Record changed(const Record& record, const std::string& network, bool connects) {
  const sandbox::Attachment attachment{
      .network = network, .id = network == "bridge" ? "" : "id", .internal = network == "internal"};
  return with_membership(record, {attachment, connects});
}

TEST(Membership, APortOpensNothingOnceTheLastNetworkIsGone) {
  const Record on_bridge{.settings = sandbox::make_settings({}, 0)};
  const Record on_both = changed(on_bridge, "internal", true);
  EXPECT_EQ(on_both.settings.network_mode(), NetworkMode::unrestricted);
  const Record inside = changed(on_both, "bridge", false);
  EXPECT_EQ(inside.settings.network_mode(), NetworkMode::none);
  EXPECT_EQ(changed(inside, "internal", false).settings.network_mode(), NetworkMode::none);
}

TEST(Membership, NoChangeLiftsAnAllowListOrLeavesAHostOpen) {
  const Record fenced{.settings = sandbox::make_settings({.allowed_hosts = {"a.test"}})};
  EXPECT_EQ(changed(fenced, "open", true).settings.network_mode(), NetworkMode::limited);
  EXPECT_REFUSED(changed(fenced, "bridge", true), "allow-list");
  EXPECT_REFUSED(changed(fenced, "bridge", false), "is not on");

  const Record open{
      .settings = sandbox::make_settings(
          {.network = "bridge", .allow_package_managers = true, .download_hosts = {"a.test"}})};
  EXPECT_THAT(policy_of(changed(open, "bridge", false)).package_hosts, testing::IsEmpty());
}

TEST(Resolver, NoSettingCanAddALineOrNameAReservedAddress) {
  using sandbox::choose_networks;
  EXPECT_REFUSED(choose_networks({.dns = {"a.test"}}), "not an IP address");
  EXPECT_REFUSED(choose_networks({.dns = {"224.0.0.1"}}), "not unicast");
  EXPECT_REFUSED(choose_networks({.dns_search = {"a\nnameserver"}}), "search domain");
  EXPECT_REFUSED(choose_networks({.dns_options = {"a\nnameserver"}}), "one word");
  EXPECT_REFUSED(choose_networks({.network = "name=a,alias=b c"}), "alias");
}

TEST(Dns, AnAddressThatAServerAddedUnaskedIsDropped) {
  const std::string question = "\1a\0\0\x21\0\1"s;
  const std::string service = "\xc0\x0c\0\x21\0\1\0\0\0\1\0\x08\0\0\0\0\0\x50\xc0\x0c"s;
  const std::string address = "\xc0\x0c\0\1\0\1\0\0\0\1\0\4\xc0\0\2\1"s;
  const auto header = [](char answers, char additional) {
    return "id\x81\x80\0\1\0"s + answers + "\0\0\0"s + additional;
  };
  const std::string reply = header(1, 1) + question + service + address;
  EXPECT_EQ(netns::dns::keep_only_answers(reply), header(1, 0) + question + service);
  EXPECT_THAT(netns::dns::read_addresses(reply), testing::IsEmpty());
  EXPECT_THAT(netns::dns::read_addresses(header(2, 0) + question + service + address),
              testing::ElementsAre(Ip(192, 0, 2, 1)));
  EXPECT_REFUSED(netns::dns::keep_only_answers(header(2, 0) + question + service), "cut short");
}

}  // namespace
}  // namespace hutch::test
