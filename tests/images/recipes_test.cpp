// The built-in images, and the mirrors that they are made from.

#include <cstdlib>

#include <fmt/core.h>

#include "images/host/apt.hpp"
#include "tests/images/support/fixture.hpp"

namespace hutch::test {
namespace {

class Recipes : public ImageTest {
 protected:
  /// Returns the setting that makes these the host's only sources.
  [[nodiscard]] std::string host_sources(const std::string& lines) const {
    return "APT_CONFIG=" +
           host.write("apt.conf",
                      fmt::format(R"(Dir::Etc::SourceList "{}"; Dir::Etc::SourceParts "{}";)",
                                  host.write("sources.list", lines),
                                  host.make_directory("sources.list.d")));
  }

  /// `pull FLAGS hutch:base`, with a stand-in for mmdebstrap that notes its sources and fails.
  [[nodiscard]] Outcome pull_in_vain(const std::string& lines, const Words& flags) const {
    host.write("bin/mmdebstrap", R"(#!/bin/sh
echo 1.0
printf '%s\n' "$@" | grep '^deb ' >"$HOME/used"
exit 1
)",
               0755);
    const std::string path = fmt::format("PATH={}:{}", host / "bin", std::getenv("PATH"));
    return hutch(Words{"pull", "hutch:base"} + flags, {.environment = {path, host_sources(lines)}});
  }

  [[nodiscard]] std::string sources_used(const std::string& lines, const Words& flags = {}) const {
    EXPECT_THAT(pull_in_vain(lines, flags), Refuses("mmdebstrap failed"));
    return host.read("home/used");
  }

  static std::string sources(const std::string& debian, const std::string& security) {
    return fmt::format("deb {} bookworm main\ndeb {} bookworm-security main\n", debian, security);
  }

  const std::string mirror = "copy://" + host / "debian";
  const std::string hosts_security = "deb http://127.0.0.1:1/security bookworm-security main\n";
};

TEST_F(Recipes, BusyboxNeedsNoRegistryAndRunsAShell) {
  EXPECT_THAT(hutch({"pull", "hutch:busybox"}), Prints("docker.io/library/hutch:busybox\n"));
  const MountedImage image(store.root(), "hutch:busybox");
  EXPECT_THAT(run({"chroot", image / "", "/bin/sh", "-c", "id; stat -c %a /tmp /root"}),
              Prints(testing::MatchesRegex("uid=0\\(root\\) gid=0\\(root\\).*\n1777\n700\n")));
}

TEST_F(Recipes, SayWhatIsMissing) {
  const RunOptions no_programs{.environment = {"PATH=" + host.make_directory("empty")}};
  EXPECT_THAT(hutch({"pull", "hutch:busybox"}, no_programs),
              Refuses("install the package busybox-static"));
  EXPECT_THAT(hutch({"pull", "hutch:base"}, no_programs),
              Refuses("install the package mmdebstrap"));
  EXPECT_THAT(hutch({"pull", "hutch:nothing"}), Refuses("hutch:busybox, hutch:base"));
  EXPECT_THAT(holdings(), IsEmpty());
}

TEST_F(Recipes, AMirrorThatFailsIsNamedAndNothingIsLeft) {
  REQUIRE_PROGRAM("mmdebstrap");
  const std::string setting = host_sources("deb " + mirror + " bookworm-security main\n");
  EXPECT_THAT(hutch({"pull", "--mirror", mirror, "hutch:base"}, {.environment = {setting}}),
              Refuses(host / "debian"));
  EXPECT_THAT(holdings(), IsEmpty());
}

TEST_F(Recipes, KeepTheSecurityUpdatesWithAChosenMirror) {
  REQUIRE_PROGRAM("apt-get");
  const Words flags = {"--mirror", mirror};
  EXPECT_EQ(sources_used("", flags), sources(mirror, "http://security.debian.org/debian-security"));
  EXPECT_EQ(sources_used(hosts_security, flags), sources(mirror, "http://127.0.0.1:1/security/"));
  host.write("debian/dists/bookworm-security/Release", "Suite: stable-security");
  EXPECT_EQ(sources_used(hosts_security, flags), sources(mirror, mirror));
  host.write("debian-security/dists/bookworm-security/Release", "Suite: stable-security");
  EXPECT_EQ(sources_used(hosts_security, flags), sources(mirror, mirror + "-security"));
}

TEST_F(Recipes, LookForTheSecurityUpdatesOnlyOnTheMirrorsOwnServer) {
  for (const std::string url : {"http://u:p@mirror.test", "https://mirror.test:8443"}) {
    EXPECT_EQ(images::security_candidates(url), Words{url});
    EXPECT_EQ(images::security_candidates(url + "/"), Words{url});
    EXPECT_EQ(images::security_candidates(url + "/debian/"),
              (Words{url + "/debian-security", url + "/debian"}));
  }
}

TEST_F(Recipes, AFailureSaysWhereTheSecurityUpdatesWereSought) {
  REQUIRE_PROGRAM("apt-get");
  const Words flags = {"--mirror", "http://user:s3cret@127.0.0.1:1/debian"};
  EXPECT_THAT(
      pull_in_vain("", flags),
      Refuses("bookworm-security was not found at 'http://127.0.0.1:1/debian-security' or "
              "'http://127.0.0.1:1/debian', so it was to come from http://security.debian"));
  EXPECT_THAT(pull_in_vain(hosts_security, flags).err,
              testing::Not(testing::HasSubstr("was not found")));
}

TEST_F(Recipes, TakeTheBestMirrorOfTheHostsList) {
  REQUIRE_PROGRAM("apt-get");
  const std::string debian = host.write("debian.list",
                                        "# A comment\n\n"
                                        "http://127.0.0.1:1/last\n"
                                        "http://127.0.0.1:1/partial\tpriority:1 type:index\n"
                                        "http://127.0.0.1:1/second\tpriority:10\n"
                                        "http://127.0.0.1:1/first\tpriority:2\r\n");
  const std::string security =
      host.write("security.list.gz", compressed("gzip", "http://127.0.0.1:1/security\n"));
  EXPECT_EQ(sources_used(fmt::format("deb mirror+file:{} bookworm-updates main\n"
                                     "deb mirror+file://{} bookworm-security main\n",
                                     debian, security)),
            sources("http://127.0.0.1:1/first", "http://127.0.0.1:1/security"));
}

}  // namespace
}  // namespace hutch::test
