#include "images/host/package_hosts.hpp"
#include "runtime/build/download_settings.hpp"
#include "runtime/build/transcript.hpp"
#include "runtime/config/build_steps.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::build {
namespace {

using namespace sandbox;

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Values = images::HostSettings::Values;
using Words = std::vector<std::string>;

images::HostSettings settings_of(Values variables, Values files = {}, std::string apt = "") {
  variables.emplace("HOME", "/home");
  return images::find_host_settings({[&](const std::string& name) { return variables[name]; },
                                     [&](const std::string& path) { return files[path]; },
                                     std::move(apt)});
}

TEST(Environment, ManagersThatBringToolsGoFirstAndTheScriptLast) {
  Words actions;
  for (const BuildStep& step : plan_environment(
           {.packages = {{"cargo", {"a"}}, {"conda", {"b"}}, {"apt", {"c"}}, {"npm", {}}},
          .setup_script = "true"})) {
    actions.push_back(step.action.front());
  }
  EXPECT_THAT(actions, ElementsAre("install_apt", "install_conda", "install_cargo", "run_script"));
  EXPECT_THAT(plan_environment({.packages = {{"apt", {}}}, .setup_script = " \n"}), IsEmpty());
}

TEST(Environment, APackageIsNeverAnOption) {
  EXPECT_REFUSED(plan_environment({.packages = {{"pip", {" -r/etc/passwd"}}}}), "is an option");
  EXPECT_REFUSED(plan_environment({.packages = {{"pip", {""}}}}), "not the name");
  EXPECT_REFUSED(plan_environment({.packages = {{"pip", {"a\nb"}}}}), "not the name");
}

TEST(Environment, AKeyTellsWhereEachWordEnds) {
  EXPECT_NE(install_step("apt", {"a b"}).cache_key("p"),
            install_step("apt", {"a", "b"}).cache_key("p"));
  EXPECT_NE(install_step("apt", {"a"}).cache_key("p"), install_step("pip", {"a"}).cache_key("p"));
}

TEST(HostSettings, AHostWithDefaultsLeavesTheImagesAlone) {
  EXPECT_THAT(settings_of({}).variables, IsEmpty());
}

TEST(HostSettings, AVariableWinsOverTheUsersFileAndThatOverTheSystems) {
  const Values files = {
      {"/etc/pip.conf", "[global]\nindex-url = http://system\nfind-links =\n  /a\n  /b\n"},
      {"/home/.config/pip/pip.conf", "[install]\nindex_url=http://user\n# no-index = 1\n"},
      {"/etc/npmrc", "registry=http://system"},
      {"/home/.npmrc", "registry = \"http://user\"\r\n//user/:_authToken=secret"},
      {"/home/.config/go/env", "GOPROXY=http://user,direct"}};
  EXPECT_EQ(settings_of({}, files).variables, (Values{{"GOPROXY", "http://user,direct"},
                                                      {"PIP_FIND_LINKS", "/a /b"},
                                                      {"PIP_INDEX_URL", "http://user"},
                                                      {"UV_DEFAULT_INDEX", "http://user"},
                                                      {"npm_config_registry", "http://user"}}));
  Values variables =
      settings_of({{"PIP_INDEX_URL", "http://a"}, {"NPM_CONFIG_REGISTRY", "http://b"}}, files)
          .variables;
  EXPECT_EQ(variables["PIP_INDEX_URL"], "http://a");
  EXPECT_EQ(variables["npm_config_registry"], "http://b");
}

TEST(HostSettings, AProxyIsGivenInBothCases) {
  EXPECT_EQ(settings_of({{"HTTPS_PROXY", "proxy:3128"}}).variables,
            (Values{{"HTTPS_PROXY", "http://proxy:3128"}, {"https_proxy", "http://proxy:3128"}}));
}

TEST(HostSettings, CondaGivesOnlyItsMirrorOfCondaForge) {
  const auto channel = [](const std::string& rc) {
    return settings_of({}, {{"/home/.condarc", rc}}).variables["CONDA_CHANNELS"];
  };
  EXPECT_EQ(channel("channels: [defaults, 'https://m/bioconda']"), "");
  EXPECT_EQ(channel("channels: ['https://m/conda-forge']"), "https://m/conda-forge");
  EXPECT_EQ(channel("channel_alias: https://m/"), "https://m/conda-forge");
  EXPECT_REFUSED(channel("channels: ["), "/home/.condarc");
}

TEST(HostSettings, NugetGivesItsSourcesButNotThoseInComments) {
  const std::string config = R"(<configuration><packageSources>
    <!-- <add key="old" value="https://old"/> --><add key="new" value="https://new"/>
    </packageSources><config><add key="other" value="x"/></config></configuration>)";
  EXPECT_THAT(settings_of({}, {{"/home/.nuget/NuGet/NuGet.Config", config}}).nuget_sources,
              ElementsAre("https://new"));
}

TEST(DownloadSettings, TheHostsLoopbackGetsAnotherNameAndOnlyItsMirrorsPorts) {
  const images::HostSettings host =
      settings_of({{"GOPROXY", "http://u:p@localhost:3000/go|https://127.example.com,direct"},
                   {"PIP_INDEX_URL", "http://127.0.0.1/simple"}},
                  {}, "Acquire::http::Proxy \"http://[::1]:3142\";");
  DownloadSettings plan = plan_downloads(host, false);
  EXPECT_EQ(plan.variables["GOPROXY"],
            "http://host.hutch.internal:3000/go|https://127.example.com,direct");
  EXPECT_EQ(plan.variables["PIP_TRUSTED_HOST"], "host.hutch.internal");
  EXPECT_THAT(plan.files[plan.variables["APT_CONFIG"]],
              HasSubstr("Acquire::http::Proxy \"http://host.hutch.internal:3142\";"));
  EXPECT_THAT(plan.local_ports, ElementsAre(3000, 80, 3142));

  plan = plan_downloads(host, true);
  EXPECT_EQ(plan.variables["PIP_INDEX_URL"], "http://127.0.0.1/simple");
  EXPECT_THAT(plan.local_ports, IsEmpty());
}

TEST(DownloadSettings, NoToolSeesAPassword) {
  const images::HostSettings host = settings_of(
      {{"GOPROXY", "https://go:s3cret@a.test|direct"},
       {"PIP_EXTRA_INDEX_URL", "https://pip:s3c,ret%40@a.test/one https://s3cret@a.test/two"},
       {"PIP_PROXY", "pip:s3cret@proxy.test:3128"},
       {"all_proxy", "socks5://all:s3cret@proxy.test"},
       {"CONDA_CHANNELS", "https://a.test/t/s3cret/conda-forge"}},
      {{"/home/.npmrc", "@corp:registry=https://npm:s3cret@a.test"},
       {"/home/.cargo/config.toml", "[source.a]\nregistry = 'sparse+https://c:s3cret@a.test/'"},
       {"/home/.nuget/NuGet/NuGet.Config",
        R"(<packageSources><add value="https://n:s3cret@a.test"/></packageSources>)"}},
      "Acquire::http::Proxy \"http://apt:s3cret@proxy.test\";");
  DownloadSettings plan = plan_downloads(host, false);
  for (const Values& visible : {plan.variables, plan.files}) {
    EXPECT_THAT(visible, testing::Each(testing::Pair(testing::_, testing::Not(HasSubstr("s3c")))));
  }
  EXPECT_EQ(plan.variables["PIP_EXTRA_INDEX_URL"], "https://a.test/one https://a.test/two");
  EXPECT_EQ(plan.variables["all_proxy"], "socks5h://proxy.test");
  Words values;
  for (const netns::Secret& login : plan.logins) {
    values.push_back(login.value);
  }
  EXPECT_THAT(values, testing::IsSupersetOf({"pip:s3c,ret@", "s3cret:", "s3cret", "apt:s3cret"}));

  EXPECT_THAT(plan_downloads(settings_of({{"http_proxy", "proxy.test"}}), false).logins, IsEmpty());
  for (const char* url : {"ftp://u:s3cret@a.test", "https://u:s3/cret@a.test"}) {
    EXPECT_REFUSED(plan_downloads(settings_of({{"PIP_FIND_LINKS", url}}), false), "cannot be kept");
  }
}

TEST(DownloadSettings, AStarInNoProxyStandsAlone) {
  const images::HostSettings host =
      settings_of({{"no_proxy", "a.test,*"}, {"GOPROXY", "http://localhost"}});
  EXPECT_EQ(plan_downloads(host, false).variables["no_proxy"], "*");
}

TEST(PackageHosts, AnImagesAnswerGivesOnlyPlainHosts) {
  EXPECT_EQ(images::list_package_hosts("https://u:p@B.example/x\nhttp://b.example\n"
                                       "sparse+https://a.example:8443/\nhttp://192.0.2.1/\n"),
            "192.0.2.1:80 a.example:8443 b.example");
  EXPECT_EQ(images::list_package_hosts("http://*.example\nhttp://localhost\nhttp://a b\nhttp://\n"
                                       "http://a:0\nhttp://a:99999\nfile:///a\nftp://a\na"),
            "");
}

TEST(Transcript, GivesWholeLinesAndTheLastStateOfAProgressBar) {
  Words lines;
  Transcript transcript([&](std::string_view line) { lines.emplace_back(line); });
  transcript.add("on");
  transcript.add("e\r\n10%\r99%\rdone\n\nlast");
  transcript.finish();
  EXPECT_THAT(lines, ElementsAre("one", "done", "", "last"));
}

TEST(Transcript, MasksASecretThatALongLineWouldCutInTwo) {
  constexpr std::size_t longest = Transcript::longest_line;
  for (const std::string& secret :
       {std::string("correct-horse"), "key-" + std::string(3 * longest, 'x')}) {
    for (const std::size_t offset : {std::size_t{0}, longest - 5, longest, 7 * longest - 1}) {
      const std::string padding(offset, ' ');
      std::string shown;
      Transcript transcript([&](std::string_view line) { shown += line; }, {secret});
      transcript.add(fmt::format("{0}{1}{0}{1}\n", padding, secret));
      EXPECT_EQ(shown, fmt::format("{0}***{0}***", padding));
    }
  }
}

TEST(Transcript, RemembersABoundedEnd) {
  Transcript transcript({});
  transcript.add(std::string(1 << 20, 'x') + "\nthe end\n");
  EXPECT_THAT(transcript.last_lines(), testing::EndsWith("\n  the end"));
  EXPECT_LE(transcript.last_lines().size(), Transcript::lines_kept * Transcript::longest_line);
}

}  // namespace
}  // namespace hutch::build
