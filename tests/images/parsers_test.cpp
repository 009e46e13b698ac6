// Names, platforms, manifests and the registry client's decisions: all without I/O.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/no_proxy.hpp"
#include "hutch/error.hpp"
#include "images/format/config.hpp"
#include "images/format/manifest.hpp"
#include "images/reference.hpp"
#include "images/registry/answers.hpp"
#include "images/registry/client.hpp"
#include "images/registry/http.hpp"
#include "tests/images/support/test_image.hpp"
#include "tests/support/json_value.hpp"

namespace hutch::images {
namespace {

using namespace std::chrono_literals;
using test::TestImage;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;

const std::string zeros(64, '0');

TEST(Reference, GetsDockersDefaults) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"ubuntu", "docker.io/library/ubuntu:latest", "ubuntu:latest"},
      {"index.docker.io/ubuntu:22.04", "docker.io/library/ubuntu:22.04", "ubuntu:22.04"},
      {"user/a__b--c.d", "docker.io/user/a__b--c.d:latest", "user/a__b--c.d:latest"},
      {"localhost/app", "localhost/app:latest", "localhost/app:latest"},
      {"localhost:5000", "docker.io/library/localhost:5000", "localhost:5000"},
      {"Host.Example:5000/a/b:V1", "host.example:5000/a/b:V1", "host.example:5000/a/b:V1"},
      {"[::1]:5000/app", "[::1]:5000/app:latest", "[::1]:5000/app:latest"},
      {"app:1@sha256:" + zeros, "docker.io/library/app@sha256:" + zeros, "app@sha256:" + zeros}};
  for (const auto& [text, canonical, familiar] : cases) {
    EXPECT_EQ(Reference::parse(text).canonical(), canonical);
    EXPECT_EQ(Reference::parse(text).familiar(), familiar);
  }
}

TEST(Reference, RefusesWhatCouldChangeAUrlOrAPath) {
  for (const std::string& text :
       test::Words{"", "App", "a//b", "a/../b", "/a", "a:", "a:-1", "a:b?c", "a b", "a\n",
                   "h.io:99999/a", "user@h.io/a", "h.io#/a", "a@sha256:../x", "a@md5:" + zeros,
                   zeros, std::string(256, 'a')}) {
    EXPECT_THAT([&] { Reference::parse(text); },
                ThrowsMessage<Error>(HasSubstr("not an image name")))
        << text;
  }
}

TEST(Platform, HasOneSpelling) {
  EXPECT_EQ(Platform::parse("linux/aarch64").text(), "linux/arm64");
  EXPECT_EQ(Platform::parse("linux/arm64/v8").text(), "linux/arm64");
  EXPECT_EQ(Platform::parse("x86_64").text(), "linux/amd64");
  EXPECT_EQ(Platform::parse("linux/arm").text(), "linux/arm/v7");
  EXPECT_THROW(Platform::parse("linux//v7"), Error);
}

TEST(ChainIds, FollowTheSpecification) {
  const std::vector diff_ids = {Digest::of("a"), Digest::of("b")};
  // printf 'sha256:%s sha256:%s' "$a" "$b" | sha256sum
  EXPECT_THAT(
      chain_ids(diff_ids),
      ElementsAre(diff_ids[0],
                  Digest::parse(
                      "sha256:51c0c8ace48498d6f5fee6b0592cc06f2da0f3cbe09c5a34a97dce85c3889676")));
}

std::string selected_id(const TestImage& top, const std::string& platform) {
  const auto fetch = [&](const Descriptor& wanted) { return top.blobs.at(wanted.digest.text()); };
  return select_manifest(parse_manifest(top.manifest), Platform::parse(platform), fetch)
      .config.digest.text();
}

TEST(Selection, TakesTheNewestVariantThatRuns) {
  std::map<std::string, TestImage> by_variant;
  std::vector<std::pair<TestImage, std::string>> entries;
  for (const std::string variant : {"v5", "v7", "v6"}) {
    by_variant[variant] = TestImage::of({variant});
    entries.emplace_back(
        by_variant[variant],
        fmt::format(R"("platform":{{"os":"linux","architecture":"arm","variant":"{}"}})", variant));
  }
  const TestImage index = TestImage::index_of(entries);
  EXPECT_EQ(selected_id(index, "linux/arm/v8"), by_variant["v7"].id());
  EXPECT_EQ(selected_id(index, "linux/arm/v6"), by_variant["v6"].id());
  EXPECT_THAT([&] { selected_id(index, "linux/amd64"); },
              ThrowsMessage<Error>(HasSubstr("linux/arm/v5, linux/arm/v6, linux/arm/v7")));
}

TEST(Selection, ReadsABoundedNumberOfNestedIndexes) {
  const TestImage image = TestImage::of({});
  TestImage nested = image;
  for (int depth = 0; depth < 32; ++depth) {
    nested = TestImage::index_of({{nested, ""}});
  }
  EXPECT_EQ(selected_id(nested, ""), image.id());
  EXPECT_THAT(
      [&] {
        selected_id(TestImage::index_of({{nested, ""}}), "");
      },
      ThrowsMessage<Error>(HasSubstr("limit of 32")));
}

TEST(Manifest, RefusesWhatIsNotAnImage) {
  const auto with_config = [](std::string_view type, std::string_view digest,
                              std::string_view size) {
    return fmt::format(
        R"({{"schemaVersion":2,"config":{{"mediaType":"{}","digest":"{}","size":{}}}}})", type,
        digest, size);
  };
  const std::string digest = "sha256:" + zeros;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"<html>", "not JSON"},
      {"[]", "malformed"},
      {std::string(100'000, '[') + std::string(100'000, ']'), "nests deeper"},
      {R"({"schemaVersion":1})", "only schema version 2"},
      {R"({"schemaVersion":2,"manifests":[],"layers":[]})", "both an index and a manifest"},
      {with_config("application/vnd.cncf.helm.config.v1+json", digest, "1"),
       "not a container image"},
      {with_config(media_type::config, "sha256:../../x", "1"), "not a digest"},
      {with_config(media_type::config, digest, "-1"), "not a number of bytes"},
      {with_config(media_type::config, digest, "9000000"), "limit of 8 MiB"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { parse_manifest(bad.first); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
  }
}

TEST(Config, TakesGosNullsAndACommandInOneString) {
  const Record record = parse_config(
      R"({"config":{"Env":null,"Cmd":"top","Entrypoint":["a","b"],"User":"me"},"rootfs":{"diff_ids":null}})");
  EXPECT_THAT(record.config.cmd, ElementsAre("top"));
  EXPECT_THAT(record.config.entrypoint, ElementsAre("a", "b"));
  EXPECT_EQ(record.config.user, "me");
}

TEST(Config, AnExtendedOneKeepsWhatWeDoNotUse) {
  const std::string base =
      TestImage::of({"layer"}, {.run_config = R"({"OnBuild":["b"],"User":"old"})"}).config;
  const std::string extended = extend_config(base, {Digest::of("new"), {.cmd = {"run"}}});
  EXPECT_EQ(test::JsonValue(extended).text("/config/OnBuild/0"), "b");
  EXPECT_EQ(parse_config(extended).config.user, "");
  EXPECT_THAT(parse_config(extended).diff_ids, ElementsAre(Digest::of("layer"), Digest::of("new")));
}

TEST(Config, AnExtendedOneHasItsCommentEvenIfItsBaseHasNoHistory) {
  const test::JsonValue extended(extend_config(TestImage::of({"lower", "upper"}).config,
                                               {.diff_id = Digest::of("new"), .comment = "why"}));
  EXPECT_EQ(extended.text("/history/2/comment"), "why");
}

TEST(Challenges, MayBeSeveralWithQuotedCommas) {
  const std::vector<Challenge> found = parse_challenges(
      R"(Basic realm="a \"b\"", BEARER Realm="https://x/t?a=b",service = s,scope="r:x:pull,push")");
  ASSERT_EQ(found.size(), 2U);
  EXPECT_THAT(found[0].parameters, ElementsAre(Pair("realm", "a \"b\"")));
  EXPECT_EQ(found[1].scheme, "bearer");
  EXPECT_THAT(found[1].parameters,
              ElementsAre(Pair("realm", "https://x/t?a=b"), Pair("scope", "r:x:pull,push"),
                          Pair("service", "s")));
}

TEST(Tokens, CannotCarryAFurtherHeader) {
  EXPECT_EQ(parse_token(R"({"access_token":"abc"})"), "abc");
  EXPECT_THROW(parse_token(R"({"token":"abc\r\nCookie: x"})"), Error);
}

TEST(ResolveUrl, GivesTheServerThatLibcurlWouldReach) {
  const std::string base = "https://Host.example:443/v2/a/blobs/x";
  EXPECT_EQ(resolve_url("../y?signature=a%2Fb", base).path, "/v2/a/y?signature=a%2Fb");
  EXPECT_EQ(resolve_url("/other", base).origin(), "https://host.example");
  EXPECT_EQ(resolve_url("//host.example:444/", base).origin(), "https://host.example:444");
  EXPECT_EQ(resolve_url("http://0x7f.1/").host, "127.0.0.1");
  EXPECT_EQ(resolve_url("http://localhost#@other.example/").host, "localhost");
  for (const char* bad :
       {"", "file:///etc/passwd", "https://host.example@other.example/",
        "http://localhost\\@other.example/", "http://a:99999/", "http://[::1%25lo]/"}) {
    EXPECT_THROW(resolve_url(bad, base), Error) << bad;
  }
}

TEST(CanonicalRegistry, TakesAHostOrAUrl) {
  EXPECT_EQ(canonical_registry("Host.example:5000"), "host.example:5000");
  EXPECT_EQ(canonical_registry("http://[::1]:5000/v2/"), "[::1]:5000");
  EXPECT_EQ(canonical_registry("https://index.docker.io/v1/"), "docker.io");
  for (const char* bad :
       {"", "https://", "ftp://a", "a/b", "a:", "https://a:x", "https://u:s3cret@a"}) {
    EXPECT_THAT([&] { canonical_registry(bad); },
                ThrowsMessage<Error>(testing::Not(HasSubstr("s3cret"))))
        << bad;
  }
}

TEST(NoProxy, TakesTheFormsOfGoAndCurl) {
  const auto matches = [](const char* list, const char* host) {
    return bypasses_proxy(list, host, 5000);
  };
  for (const char* list :
       {"*", "a.corp.test", "corp.test", ".corp.test", "*.corp.test", "CORP.test.",
        "corp.test:5000", "*.corp.test:5000", "x, corp.test", "x corp.test"}) {
    EXPECT_TRUE(matches(list, "a.Corp.test")) << list;
  }
  for (const char* list : {"", ",", ".", ":5000", "orp.test", "a.corp", "*.a.corp.test",
                           "corp.test:80", "corp.test:", "a.*.test", "0.0.0.0/0"}) {
    EXPECT_FALSE(matches(list, "a.corp.test")) << list;
  }
  for (const char* list : {"10.1.2.3", "10.1.2.3:5000", "10.0.0.0/8", "10.1.2.2/31"}) {
    EXPECT_TRUE(matches(list, "10.1.2.3")) << list;
  }
  for (const char* list :
       {"2.3", "10.1.2.3:80", "10.1.2.0/31", "10.1.2.3/33", "10.1.2.3/", "::/0"}) {
    EXPECT_FALSE(matches(list, "10.1.2.3")) << list;
  }
  for (const char* list : {"fd00::1", "fd00:0::1", "[fd00::1]", "[fd00::1]:5000", "fc00::/7"}) {
    EXPECT_TRUE(matches(list, "[fd00::1]")) << list;
  }
  EXPECT_FALSE(matches("[fd00::1]:80,fd00::2,fc00::/8", "fd00::1"));
}

TEST(Backoff, DoublesThenGivesUp) {
  Backoff backoff;
  for (const auto delay : {200ms, 400ms, 800ms, 1600ms, 3200ms}) {
    EXPECT_EQ(backoff.next_delay(false), delay);
  }
  EXPECT_FALSE(backoff.next_delay(false));
}

TEST(Backoff, HeedsTheServerUpToAMinute) {
  EXPECT_EQ(Backoff().next_delay(false, 60s), 60s);
  EXPECT_FALSE(Backoff().next_delay(false, 61s));
}

TEST(Backoff, IsBoundedEvenWhileATransferAdvances) {
  Backoff backoff;
  for (int failure = 1; failure < 50; ++failure) {
    EXPECT_EQ(backoff.next_delay(true), 200ms);
  }
  EXPECT_FALSE(backoff.next_delay(true));
}

}  // namespace
}  // namespace hutch::images
