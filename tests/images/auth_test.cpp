// Tokens, and where credentials come from and go to.

#include <atomic>
#include <cstdlib>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/images/support/pull_fixture.hpp"

namespace hutch::test {
namespace {

using testing::Field;

Reply challenge_for(const FakeRegistry& tokens) {
  return {.status = 401,
          .headers = {{"WWW-Authenticate", fmt::format(R"(Bearer realm="{}",service="a service")",
                                                       tokens.url("/token?fixed=1"))}}};
}

class Auth : public PullTest {
 protected:
  static std::string auths(const std::string& key, const std::string& auth = encoded) {
    return fmt::format(R"({{"auths":{{"{}":{{"auth":"{}"}}}}}})", key, auth);
  }

  /// It keeps one set of credentials.
  static constexpr const char* working_helper = R"sh(
kept=$HOME/kept input=$(cat)
case $1 in
  store) printf %s "$input" >"$kept" ;;
  erase) rm "$kept" ;;
  get) grep -sF "\"$input\"" "$kept" || { echo "credentials not found in native keychain"; exit 1; } ;;
esac
)sh";

  /// Returns the setting of PATH that finds it.
  [[nodiscard]] Words install_helper(const std::string& script = working_helper) const {
    host.write("bin/docker-credential-test", "#!/bin/sh\n" + script, 0755);
    return {fmt::format("PATH={}:{}", host / "bin", std::getenv("PATH"))};
  }

  const std::string docker_file = "home/.docker/config.json";
  const FakeRegistry tokens{image, [](const Request&) { return Reply{200, R"({"token":"t"})"}; }};
  const FakeRegistry by_token{image, [this](const Request& request) {
                                return request.authorization == "Bearer t" ? MaybeReply()
                                                                           : challenge_for(tokens);
                              }};
  const FakeRegistry by_password{image, require_password};
};

TEST_F(Auth, OneAnonymousTokenServesAPull) {
  expect_pull(by_token);
  ASSERT_THAT(tokens.requests(), SizeIs(1));
  EXPECT_EQ(tokens.requests()[0].authorization, "");
  EXPECT_THAT(tokens.requests()[0].parameters,
              ElementsAre(Pair("fixed", "1"), Pair("scope", "repository:team/app:pull"),
                          Pair("service", "a service")));
}

TEST_F(Auth, ThePasswordGoesToTheTokenServiceAlone) {
  host.write(docker_file, auths(by_token.host()));
  expect_pull(by_token);
  EXPECT_THAT(tokens.requests(), ElementsAre(Field(&Request::authorization, basic)));
  EXPECT_THAT(by_token.requests(), Each(Field(&Request::authorization, Not(basic))));
}

TEST_F(Auth, TheDebugLogShowsEachStageAndNoSecret) {
  const FakeRegistry issuer(image, [](const Request& request) {
    return require_password(request).value_or(Reply{200, R"({"token":"t0ken-value"})"});
  });
  const FakeRegistry registry(image, [&](const Request& request) {
    return request.authorization == "Bearer t0ken-value" ? MaybeReply() : challenge_for(issuer);
  });
  host.write(docker_file, auths(registry.host()));

  const Outcome outcome = pull(registry, {"--quiet"}, {"HUTCH_DEBUG=1"});
  ASSERT_THAT(outcome, Succeeds());
  for (const char* stage :
       {"hutch-images[", "started hutch-registry", "resolved 127.0.0.1", "found credentials",
        "got a token", "fetched the manifest", "fetched the config", "downloaded the blob",
        "unpacked and verified the layer", "published the image"}) {
    EXPECT_THAT(outcome.err, HasSubstr(stage));
  }
  for (const char* secret : {"secret", encoded, "t0ken-value", "://"}) {
    EXPECT_THAT(outcome.err, Not(HasSubstr(secret)));
  }
}

TEST_F(Auth, AnIdentityTokenIsExchangedByOAuth2) {
  host.write(docker_file,
             fmt::format(R"({{"auths":{{"{}":{{"identitytoken":"a&b=c"}}}}}})", by_token.host()));
  expect_pull(by_token);
  ASSERT_THAT(tokens.requests(), ElementsAre(Field(&Request::method, "POST")));
  EXPECT_THAT(tokens.requests()[0].parameters, AllOf(Contains(Pair("grant_type", "refresh_token")),
                                                     Contains(Pair("refresh_token", "a&b=c"))));
}

TEST_F(Auth, ATokenThatExpiresMidPullIsRenewed) {
  std::atomic<int> valid = 1;
  const FakeRegistry issuer(image, [&](const Request& /*request*/) {
    return Reply{200, fmt::format(R"({{"access_token":"{}"}})", valid.load())};
  });
  const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
    if (request.authorization != fmt::format("Bearer {}", valid.load())) {
      return challenge_for(issuer);
    }
    if (request.asks_for(big_layer) && request.range.empty()) {
      ++valid;
      return Reply{.body = big_layer, .cut_after = 1000};
    }
    return {};
  });
  expect_pull(registry);
  EXPECT_THAT(issuer.requests(), SizeIs(2));
}

TEST_F(Auth, ATokenThatIsNeverAcceptedEndsThePull) {
  const FakeRegistry registry(image, [&](const Request&) { return challenge_for(tokens); });
  expect_refusal(registry, "denies access");
  EXPECT_THAT(registry.requests(), SizeIs(3));
}

TEST_F(Auth, NoCredentialsFollowARedirectToAnotherOrigin) {
  const FakeRegistry storage(image);
  const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
    if (auto refusal = require_password(request); refusal || !request.asks_for(big_layer)) {
      return refusal;
    }
    // The first hop stays with the registry, which still wants the password.
    return Reply{.status = 307,
                 .headers = {{"Location", request.target.starts_with("/moved")
                                              ? storage.url(request.target + "?signature=1")
                                              : "/moved" + request.target}}};
  });
  host.write(docker_file, auths(registry.host()));
  expect_pull(registry);
  EXPECT_THAT(storage.requests(), ElementsAre(Field(&Request::authorization, "")));
}

TEST_F(Auth, AChallengeFromAnotherOriginIsNotAnswered) {
  const FakeRegistry registry(image, [&](const Request& request) {
    return Reply{.status = 302, .headers = {{"Location", by_token.url(request.target)}}};
  });
  host.write(docker_file, auths(registry.host()));
  expect_refusal(registry, "denies access");
  EXPECT_THAT(tokens.requests(), IsEmpty());
}

TEST_F(Auth, ABlobsStorageThatAsksForCredentialsGetsNone) {
  for (const FakeRegistry* storage : {&by_token, &by_password}) {
    const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
      if (auto refusal = require_password(request); refusal || !request.asks_for(big_layer)) {
        return refusal;
      }
      return Reply{.status = 307, .headers = {{"Location", storage->url(request.target)}}};
    });
    host.write(docker_file, auths(registry.host()));
    EXPECT_THAT(pull(registry).err,
                AllOf(HasSubstr(storage->url() + " denies access"),
                      HasSubstr("a redirect led there"), Not(HasSubstr("hutch login"))));
    EXPECT_THAT(storage->requests(), ElementsAre(Field(&Request::authorization, "")));
  }
  EXPECT_THAT(tokens.requests(), IsEmpty());
}

TEST_F(Auth, AMirrorDoesNotGetTheRegistrysPassword) {
  const FakeRegistry mirror(image, require_password);
  host.write(docker_file, auths(by_password.host()));
  expect_pull(by_password, {"--registry-mirror", mirror.host()});
  EXPECT_THAT(mirror.requests(), ElementsAre(Field(&Request::authorization, "")));
}

TEST_F(Auth, IsFoundInEachOfDockersAndPodmansFiles) {
  const std::vector<std::pair<std::string, Words>> places = {
      {docker_file, {}},
      {"run/containers/auth.json", {}},
      {"home/.config/containers/auth.json", {}},
      {"docker/config.json", {"DOCKER_CONFIG=" + host / "docker"}},
      {"chosen.json", {"REGISTRY_AUTH_FILE=" + host / "chosen.json"}}};
  for (const auto& [file, environment] : places) {
    SCOPED_TRACE(file);
    host.write(file, auths("https://" + by_password.host() + "/v1/"));
    expect_pull(by_password, {}, environment);
    EXPECT_THAT(pull(by_password, {"--authfile", host / "none.json"}, environment),
                Refuses("denies access"));
    remove_file(current_directory, host / file);
  }
}

TEST_F(Auth, TheNarrowestNamespaceWins) {
  host.write(
      docker_file,
      fmt::format(
          R"({{"auths":{{"{0}":{{"auth":"YTpi"}},"{0}/team":{{"auth":"{1}"}},"{0}/team/a":{{"auth":"YTpi"}}}}}})",
          by_password.host(), encoded));
  expect_pull(by_password);
}

TEST_F(Auth, LoginAndLogoutKeepTheRestOfTheFile) {
  host.write("dotfiles/docker.json",
             R"({"psFormat":"x","auths":{"other.example":{"auth":"YTpi"}}})");
  host.make_link(docker_file, host / "dotfiles/docker.json");
  const Outcome login = hutch({"login", "-u", "user", "-p", "secret", by_password.host()});
  EXPECT_THAT(login, Succeeds());
  EXPECT_THAT(login.err, HasSubstr("unencrypted"));
  EXPECT_EQ(
      JsonValue(host.read("dotfiles/docker.json")).text("/auths/" + by_password.host() + "/auth"),
      encoded);
  EXPECT_EQ(try_status_of(current_directory, host / "dotfiles/docker.json")->st_mode,
            S_IFREG | 0600);

  store.must({"logout", by_password.host()});
  const JsonValue file(host.read(docker_file));
  EXPECT_EQ(file.text("/psFormat"), "x");
  EXPECT_EQ(file.text("/auths/other.example/auth"), "YTpi");
  EXPECT_EQ(file.size("/auths"), 1U);
}

TEST_F(Auth, ADamagedFileIsNeitherQuotedNorOverwritten) {
  const std::string damaged = R"({"auths":{"a":{"auth":"private-text)";
  host.write(docker_file, damaged);
  const Outcome login = hutch({"login", "-u", "user", "-p", "secret", by_password.host()});
  EXPECT_THAT(login, Refuses("config.json' is malformed"));
  EXPECT_THAT(login.err, Not(HasSubstr("private-text")));
  EXPECT_EQ(host.read(docker_file), damaged);
}

TEST_F(Auth, APasswordFileMayHaveAByteOrderMark) {
  EXPECT_THAT(hutch({"login", "-u", "user", "--password-stdin", by_password.host()},
                    {.input = "\xef\xbb\xbfsecret\r\n"}),
              Succeeds());
}

TEST_F(Auth, AHelperKeepsThePasswordOutOfTheFile) {
  const Words path = install_helper();
  for (const std::string& setting :
       Words{R"({"credsStore":"test"})",
             fmt::format(R"({{"credsStore":"absent","credHelpers":{{"{}":"test"}}}})",
                         by_password.host())}) {
    host.write(docker_file, setting);
    EXPECT_THAT(pull(by_password, {}, path), Refuses("denies access"));
    store.must({"login", "-u", "user", "-p", "secret", by_password.host()}, {.environment = path});
    EXPECT_THAT(host.read(docker_file), Not(HasSubstr(encoded)));
    expect_pull(by_password, {}, path);
    store.must({"logout", by_password.host()}, {.environment = path});
    EXPECT_FALSE(host.has("home/kept"));
  }
}

TEST_F(Auth, BrokenSettingsHinderOnlyAPrivateImage) {
  const Words path = install_helper("echo the keyring is locked; exit 1");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"credsStore":"absent"})", "config.json': cannot start 'docker-credential-absent'"},
      {R"({"credsStore":"test"})", "the keyring is locked"},
      {R"({"auths":{},})", "config.json' is malformed"},
      {auths(by_token.host(), "?").insert(10, R"(")" + by_password.host() + R"(":{"auth":"?"},)"),
       "not in base64"},
      {"[]", "where an object belongs"}};
  for (const auto& [settings, cause] : cases) {
    SCOPED_TRACE(settings);
    host.write(docker_file, settings);
    const Outcome outcome = pull(by_token, {"-q"}, path);
    EXPECT_THAT(outcome, Succeeds());
    EXPECT_THAT(split(trim(outcome.err), '\n'),
                ElementsAre(AllOf(HasSubstr("warning"), HasSubstr(cause))));
    EXPECT_THAT(pull(by_password, {}, path), Refuses(cause));
  }
}

TEST_F(Auth, BrokenSettingsHideNoOthers) {
  host.write(docker_file, auths(by_password.host()).insert(1, R"("credsStore":"absent",)"));
  expect_pull(by_password);
  host.write(docker_file, "{,}");
  host.write("run/containers/auth.json", auths(by_password.host()));
  expect_pull(by_password);
}

TEST_F(Auth, AnEntryWithoutCredentialsIsAnonymous) {
  const Words path = install_helper(R"(echo '{"Username":"","Secret":""}')");
  for (const std::string entry :
       {"{}", "null", R"({"auth":""})", R"({"auth":"Og=="})", R"({"email":"a@b"})"}) {
    for (const char* helper : {"", "test"}) {
      host.write(docker_file, fmt::format(R"({{"auths":{{"{}":{}}},"credsStore":"{}"}})",
                                          by_token.host(), entry, helper));
      EXPECT_THAT(pull(by_token, {}, path), Succeeds());
    }
  }
  EXPECT_THAT(tokens.requests(), AllOf(SizeIs(10), Each(Field(&Request::authorization, ""))));

  host.write(docker_file,
             fmt::format(R"({{"auths":{{"{}":{{"identitytoken":"t"}}}}}})", by_password.host()));
  EXPECT_THAT(pull(by_password), Refuses("denies access"));
  EXPECT_THAT(by_password.requests(), ElementsAre(Field(&Request::authorization, "")));
}

TEST_F(Auth, DockerAuthConfigComesBeforeTheFiles) {
  const Words variable = {"DOCKER_AUTH_CONFIG=" + auths(by_password.host())};
  host.write(docker_file, auths(by_password.host(), "YTpi"));
  expect_pull(by_password, {}, variable);
  EXPECT_THAT(pull(by_password, {"--authfile", host / docker_file}, variable),
              Refuses("denies access"));
  EXPECT_THAT(
      hutch({"login", "-u", "user", "-p", "secret", by_password.host()}, {.environment = variable})
          .err,
      HasSubstr("DOCKER_AUTH_CONFIG has credentials for it too"));
  expect_pull(by_password, {}, {"DOCKER_AUTH_CONFIG=" + auths("other.example", "YTpi")});
}

TEST_F(Auth, IsReadInEachFormThatDockerTakes) {
  for (const std::string settings :
       {R"({"Auths":{"HOST":{"Username":"user","Password":"secret"}}})",
        R"({"auths":{"HOST":{"auth":"dXNlcjpz\nZWNyZXQ=\n"}}})",
        R"({"auths":{"HOST":{"auth":"dXNlcjpzZWNyZXQ="},"HOST/team":{"email":"a@b"}}})"}) {
    host.write(docker_file,
               must_run({"sed", "s/HOST/" + by_password.host() + "/g"}, {.input = settings}));
    EXPECT_THAT(pull(by_password), Succeeds()) << settings;
  }
  host.write(docker_file,
             fmt::format(R"({{"auths":{{"{}":{{"registrytoken":"t"}}}}}})", by_token.host()));
  expect_pull(by_token);
  EXPECT_THAT(tokens.requests(), IsEmpty());
}

}  // namespace
}  // namespace hutch::test
