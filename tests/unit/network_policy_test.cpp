#include <linux/netlink.h>

#include "netns/address_plan.hpp"
#include "netns/rulesets.hpp"
#include "runtime/config/config_file.hpp"
#include "runtime/sandbox/plan/network.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/subprocess.hpp"
#include "tests/support/user.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::test {
namespace {

using namespace netns;
using sandbox::make_settings;
using sandbox::NetworkMode;
using testing::ElementsAre;
using testing::HasSubstr;

Policy allowing(const std::vector<std::string>& entries) {
  return {.allowed_hosts = parse_host_rules(entries)};
}

bool allows(const std::string& entry, const std::string& host, std::uint16_t port) {
  return evaluate(allowing({entry}), {host, port}).allowed;
}

SandboxConfig config_from(std::string_view text) {
  SandboxConfig config;
  sandbox::apply_config_text(text, "/configs", config);
  return config;
}

TEST(NetworkPolicy, ANameOpensThePortsOfTheWebUnlessItHasItsOwn) {
  EXPECT_TRUE(allows("Example.COM.", "example.com", 80));
  EXPECT_TRUE(allows("example.com", "example.com", 443));
  EXPECT_FALSE(allows("example.com", "example.com", 22));
  EXPECT_FALSE(allows("example.com", "www.example.com", 443));
  EXPECT_TRUE(allows("example.com:22", "example.com", 22));
  EXPECT_FALSE(allows("example.com:22", "example.com", 443));
}

TEST(NetworkPolicy, AWildcardOpensAnyDepthButNotTheApex) {
  EXPECT_TRUE(allows("*.example.com", "a.b.example.com", 443));
  EXPECT_FALSE(allows("*.example.com", "example.com", 443));
  EXPECT_FALSE(allows("*.example.com", "badexample.com", 443));
}

TEST(NetworkPolicy, AnAddressOpensEveryPortUnlessItHasItsOwn) {
  EXPECT_TRUE(allows("192.0.2.0/24", "192.0.2.255", 5432));
  EXPECT_FALSE(allows("192.0.2.0/24", "192.0.3.0", 80));
  EXPECT_TRUE(allows("[2001:db8::1]:22", "2001:db8::1", 22));
  EXPECT_FALSE(allows("192.0.2.1:22", "192.0.2.1", 80));
  EXPECT_FALSE(allows("::/0", "192.0.2.1", 80));
}

TEST(NetworkPolicy, NothingOpensMetadataOrLinkLocalAddresses) {
  Policy widest = allowing({"0.0.0.0/0", "::/0"});
  widest.local_ports = {80};
  for (const char* text :
       {"169.254.169.254", "169.254.0.1", "::ffff:169.254.169.254", "fe80::1", "64:ff9b::a9fe:a9fe",
        "fd00:ec2::254", "100.100.100.200", "168.63.129.16"}) {
    const Ip address = Ip::parse(text);
    EXPECT_FALSE(evaluate({.unrestricted = true}, {address.text(), 80}).allowed) << text;
    EXPECT_FALSE(evaluate(widest, {address.text(), 80}).allowed) << text;
    EXPECT_TRUE(find_blocking_rule(widest, address, 80, false)) << text << ", as a name's address";
  }
  EXPECT_EQ(evaluate(widest, {"169.254.169.254", 80}).rule, "link-local");
  EXPECT_REFUSED(allowing({"169.254.169.254"}), "no sandbox may reach it");
}

TEST(NetworkPolicy, TheHostsOwnAddressMustBeNamedOrItsPortOpened) {
  const Ip own(192, 0, 2, 1);
  EXPECT_TRUE(find_blocking_rule({.unrestricted = true}, own, 80, true));
  EXPECT_TRUE(find_blocking_rule(allowing({"192.0.2.0/24"}), own, 80, true));
  EXPECT_TRUE(
      find_blocking_rule({.package_hosts = parse_host_rules({"192.0.2.1"})}, own, 80, true));
  EXPECT_FALSE(find_blocking_rule(allowing({"192.0.2.1"}), own, 80, true));
  EXPECT_FALSE(find_blocking_rule({.local_ports = {80}}, own, 80, true));
}

TEST(NetworkPolicy, RefusesEntriesThatWouldMeanSomethingElse) {
  for (const char* entry :
       {"", "*", "a.*.com", "http://a.com", "a.com/path", "a.com:0", "a.com:x", "a.com, b.com",
        "127.1", "0x7f000001", "1.2.3.4/33", "a..com", "é.com"}) {
    EXPECT_REFUSED(allowing({"ok.com", entry}), "entry 2") << entry;
  }
}

TEST(NetworkPolicy, AnImageCanNameOnlySingleHostsAsItsIndexes) {
  sandbox::Record record{.settings = make_settings({.allow_package_managers = true}),
                         .image_trusted = true};
  record.image_config.labels["hutch.package-hosts"] =
      "*.com 0.0.0.0/0 127.0.0.1 192.0.2.1 a.com:81";
  const Policy policy = policy_of(record);
  EXPECT_THAT(texts_of(policy.package_hosts),
              ElementsAre("192.0.2.1:80", "192.0.2.1:443", "a.com:81"));
  EXPECT_TRUE(evaluate(policy, {"192.0.2.1", 443}).allowed);
  EXPECT_TRUE(evaluate(policy, {"a.com", 81}).allowed);
  for (const Target& target : {Target{"b.com", 80}, {"192.0.2.1", 22}, {"192.0.2.2", 80}}) {
    EXPECT_FALSE(evaluate(policy, target).allowed) << target.text();
  }
}

TEST(NetworkConfig, TheModeFollowsFromWhatIsAskedUnlessItIsNamed) {
  EXPECT_EQ(make_settings({.ports = {"80"}, .allowed_hosts = {"a.com"}}).network_mode(),
            NetworkMode::limited);
  EXPECT_EQ(make_settings({.allowed_hosts = {"a.com"}}, 0).network_mode(), NetworkMode::limited);
  EXPECT_EQ(make_settings({.allowed_local_ports = {80}}).network_mode(), NetworkMode::none);
  for (const char* mode : {"none", "unrestricted", "host"}) {
    EXPECT_REFUSED(make_settings({.network = mode, .allowed_hosts = {"a.com"}}), "'limited'");
  }
  EXPECT_REFUSED(make_settings({.proxy = ProxyConfig{"http://a.com"}}), "a proxy needs");
  EXPECT_REFUSED(make_settings({.network = "limited", .proxy = ProxyConfig{"http://me:pw@a.com"}}),
                 "use a vault");
}

TEST(NetworkConfig, ReadsTheJsonOfHostedPlatforms) {
  const std::string bare =
      R"({"type": "cloud", "packages": {"type": "packages", "pip": ["a"], "go": null},
      "networking": {"type": "limited", "allowed_hosts": ["a.com"], "allow_mcp_servers": false,
                     "proxy": {"url": "http://p.com:1", "ca": "ca.pem"}}})";
  const SandboxConfig config = config_from(bare);
  EXPECT_EQ(config.network, "limited");
  EXPECT_THAT(config.allowed_hosts, ElementsAre("a.com"));
  EXPECT_THAT(config.packages, ElementsAre(testing::Pair("pip", ElementsAre("a"))));
  EXPECT_EQ(config.proxy.value().ca, "/configs/ca.pem");
  EXPECT_TRUE(config_from(R"({"name": "mine", "config": )" + bare + "}") == config);
}

TEST(NetworkConfig, NamesTheLineOfANestedMistake) {
  EXPECT_REFUSED(config_from("networking:\n  type: limited\n  alowed_hosts: []"),
                 "line 3: unknown key 'alowed_hosts'; did you mean 'allowed_hosts'?");
  EXPECT_REFUSED(config_from("networking:\n  proxy:\n    uri: x"), "line 3: unknown key 'uri'");
  EXPECT_REFUSED(config_from("network: none\nnetworking: {type: limited}"),
                 "line 2: 'network' is given twice");
  EXPECT_REFUSED(config_from("networking: limited"), "line 1: networking: expected keys");
}

TEST(NetworkRules, TheHostRefusesEveryReservedRangeBeforeItMasquerades) {
  REQUIRE_ROOT();  // Without a network namespace of our own, this would be the machine's firewall.
  REQUIRE_HOST_ROOT("use nftables");
  REQUIRE_PROGRAM("nft");
  const Netlink netfilter(NETLINK_NETFILTER);
  nft::create(netfilter, guard_and_masquerade({"lo", 1, "198.19.128.1"}, 7));
  const std::string rules = must_run({"nft", "list", "table", "ip", "hutch_1"});
  EXPECT_THAT(rules, HasSubstr("flags owner"));
  EXPECT_THAT(rules, HasSubstr("iif \"lo\" goto outbound"));
  const auto refusal = [](const char* match, const char* rule) {
    return HasSubstr(fmt::format("{} log prefix \"deny {}\" group 7 queue-threshold 1 goto refuse",
                                 match, rule));
  };
  EXPECT_THAT(rules, refusal("ip daddr 169.254.0.0/16", "link-local"));
  EXPECT_THAT(rules, refusal("ip daddr 100.100.100.200", "cloud metadata"));
  EXPECT_THAT(rules, refusal("ip daddr 168.63.129.16", "cloud metadata"));
  EXPECT_THAT(rules, refusal("ip daddr 198.19.128.0/17", "other sandboxes"));
  EXPECT_THAT(rules, refusal("fib daddr type local", "the host's own address"));
  EXPECT_THAT(rules, HasSubstr("reject with tcp reset"));
}

}  // namespace
}  // namespace hutch::test
