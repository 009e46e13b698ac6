#include <algorithm>
#include <csignal>

#include "base/signals.hpp"
#include "base/text.hpp"
#include "runtime/cli/env_file.hpp"
#include "runtime/config/config_file.hpp"
#include "runtime/config/limits.hpp"
#include "runtime/config/settings.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::sandbox {
namespace {

using Words = std::vector<std::string>;

SandboxConfig config_of(std::string_view text) {
  SandboxConfig config;
  apply_config_text(text, "/project", config);
  return config;
}

/// ASCII text with LF, in each of the ways that editors and shells save it.
Words as_saved(const std::string& text) {
  std::string crlf;
  for (const char letter : text) {
    crlf += letter == '\n' ? std::string("\r\n") : std::string(1, letter);
  }
  std::string utf16 = "\xff\xfe";
  for (const char letter : crlf) {
    utf16 += {letter, '\0'};
  }
  return {text, "\xef\xbb\xbf" + text, crlf, "\xef\xbb\xbf" + crlf, utf16};
}

TEST(ConfigFile, YamlAndJsonMeanTheSame) {
  const SandboxConfig wanted{.image_name = "debian:12",
                             .mem_limit = "512m",
                             .network_disabled = false,
                             .environment = {{"FACE", "😀"}, {"ZIP", "007"}},
                             .mounts = {"/project/./data:/data:ro"},
                             .cpus = 1.5};
  EXPECT_EQ(config_of("\xef\xbb\xbf"
                      "base: debian:12\r\nmem_limit: 512m\r\nnetwork_disabled: no\r\ncpus: 1.5\r\n"
                      "environment: {FACE: 😀, ZIP: 007}\r\nmounts: [./data:/data:ro]\r\nuser:\r\n"),
            wanted);
  EXPECT_EQ(config_of(R"({"image_name":"debian:12","mem_limit":"512m","network_disabled":false,
      "cpus":1.5,"environment":{"FACE":"\ud83d\ude00","ZIP":"007"},"mounts":["./data:/data:ro"]})"),
            wanted);
}

TEST(ConfigFile, MeansTheSameHoweverItWasSaved) {
  std::string text =
      "base: debian:12 # stable\nmem_limit: 1g\npackages:\n  apt:\n    - jq\n"
      "setup_script: |\n  cd /opt\n  make\n";
  const SandboxConfig wanted{.image_name = "debian:12",
                             .mem_limit = "1g",
                             .packages = {{"apt", {"jq"}}},
                             .setup_script = "cd /opt\nmake\n"};
  for (const std::string& saved : as_saved(text)) {
    EXPECT_EQ(config_of(saved), wanted) << printable(saved);
  }
  std::ranges::replace(text, '\n', '\r');
  EXPECT_EQ(config_of(text), wanted);
}

TEST(ConfigFile, ASizeMayBeSpelledAsPeopleDo) {
  for (const std::string size :
       {"512M", "512 MB", "512mb", "512Mi", "512 MiB", "0.5G", "536870912"}) {
    const Settings settings = make_settings(
        config_of(fmt::format("mem_limit: {0}\nshm_size: {0}\ndisk_limit: {0}", size)));
    EXPECT_EQ(settings.limits.memory, 512 << 20) << size;
    EXPECT_EQ(settings.shm_size, 512U << 20) << size;
    EXPECT_EQ(settings.session.disk_limit, 512U << 20) << size;
  }
  EXPECT_REFUSED(make_settings(config_of("mem_limit: 0,5G")), "'0,5G' is not a size");
  EXPECT_REFUSED(make_settings(config_of("mem_limit: 512")), "the least is 6m");
}

TEST(ConfigFile, UnquotedValuesKeepTheirSpelling) {
  EXPECT_EQ(config_of("environment:\n  PORT: 8080\n  PYTHON: 3.10\n  MODE: 0755\n  BIG: 1e3\n"
                      "  DEBUG: True\n  COUNTRY: NO\n  AT: 12:30\n  EMPTY: ''\n")
                .environment,
            (Variables{{"PORT", "8080"},
                       {"PYTHON", "3.10"},
                       {"MODE", "0755"},
                       {"BIG", "1e3"},
                       {"DEBUG", "True"},
                       {"COUNTRY", "NO"},
                       {"AT", "12:30"},
                       {"EMPTY", ""}}));
  EXPECT_EQ(config_of(R"({"environment": {"PORT": 8080, "DEBUG": false}})").environment,
            (Variables{{"PORT", "8080"}, {"DEBUG", "false"}}));
  EXPECT_REFUSED(config_of("environment: {PROXY: null}"), "'PROXY': it has no value");
}

TEST(ConfigFile, ASlipOfTheHandIsNeverReadAsSomethingElse) {
  EXPECT_REFUSED(config_of("default_command: \"sleep 1\nmem_limit: 1g\n"), "never closed");
  EXPECT_REFUSED(config_of("hostname: 'box\nread_only: true\n\n"), "never closed");
  EXPECT_REFUSED(config_of("allowed_hosts:\n  - *.example.com\n"), "line 2: a star starts");
  EXPECT_REFUSED(config_of("environment:\n\tA: b\n"), "line 2: it is indented with a tab");
  EXPECT_REFUSED(config_of("cpus:\u00a01\nread_only: true\n"), "no-break space");
  EXPECT_REFUSED(config_of("cpus: 1,5"), "expected a number");
  EXPECT_EQ(config_of(R"({"cpus": 5e-1})").cpus, 0.5);
  EXPECT_REFUSED(config_of("root: ~/store"), "only a shell expands");
  EXPECT_EQ(config_of("hostname: '\\ud83d\\ude00'\nlabels: {a: b}").hostname, "\\ud83d\\ude00");
}

TEST(ConfigFile, AnErrorNamesItsLine) {
  EXPECT_REFUSED(config_of("cpus: 1\nmem_limt: 1g"),
                 "line 2: unknown key 'mem_limt'; did you mean 'mem_limit'?");
  EXPECT_REFUSED(config_of("cpus: 1\ncpus: 2"), "line 2: 'cpus' is given twice");
  EXPECT_REFUSED(config_of("privileged: maybe"), "line 1: privileged: expected true or false");
  EXPECT_REFUSED(config_of("ports: 80"), "line 1: ports: expected a list");
  EXPECT_REFUSED(config_of("cpu_quota: [1]"), "expected a whole number");
  EXPECT_REFUSED(config_of("cpus: 1\n---\nread_only: true"), "line 3: expected one set of keys");
  EXPECT_REFUSED(config_of(""), "expected one set of keys");
}

TEST(ConfigFile, ARelativeBindMayBeInADirectoryWithAColon) {
  SandboxConfig config;
  apply_config_text("mounts: ['./in,put:/a,b:ro', 'named:/c']", "/10:30 \"x\"", config);
  const std::vector<spec::Mount> mounts = make_settings(config).mounts;
  ASSERT_EQ(mounts.size(), 2U);
  EXPECT_EQ(mounts[0].source, "/10:30 \"x\"/in,put");
  EXPECT_EQ(mounts[0].destination, "/a,b");
  EXPECT_TRUE(is_read_only(mounts[0]));
  EXPECT_EQ(mounts[1].source, "named");
  EXPECT_REFUSED(config_of("mounts: [./data]"), "'./data' must be absolute");
}

TEST(ConfigFile, AKeyReplacesItsDefault) {
  SandboxConfig config{.environment = {{"A", "1"}, {"B", "1"}}, .user = "me", .command = {"old"}};
  apply_config_text("environment: {A: 2}\ncommand: [new]", "/project", config);
  EXPECT_EQ(config, (SandboxConfig{.environment = {{"A", "2"}}, .user = "me", .command = {"new"}}));
}

TEST(EnvFile, ValuesStandAsTheyAre) {
  Variables variables;
  cli::apply_env_file("\xef\xbb\xbf# note\r\n\r\n  A=\"x\" \r\nB=a=b#c\nHUTCH_TEST_UNSET\nC=",
                      variables);
  EXPECT_EQ(variables, (Variables{{"A", "\"x\" "}, {"B", "a=b#c"}, {"C", ""}}));
  EXPECT_REFUSED(cli::apply_env_file("A=1\nexport B=2", variables),
                 "line 2: a name cannot hold a blank");
  EXPECT_REFUSED(cli::apply_env_file("# note\rA=1", variables), "carriage return");
  EXPECT_REFUSED(cli::apply_env_file("=1", variables), "needs a name");
}

TEST(EnvFile, MeansTheSameHoweverItWasSaved) {
  for (const std::string& saved : as_saved("PORT=8080\n\n# a note\nDEBUG=true\n")) {
    Variables variables;
    cli::apply_env_file(saved, variables);
    EXPECT_EQ(variables, (Variables{{"PORT", "8080"}, {"DEBUG", "true"}})) << printable(saved);
  }
}

TEST(EnvFile, ALineInAnotherFormatIsNotPassedOver) {
  Variables variables;
  EXPECT_REFUSED(cli::apply_env_file("A=1\nB:2", variables), "line 2: it has no '='");
  EXPECT_REFUSED(cli::apply_env_file("[section]", variables), "it has no '='");
  EXPECT_REFUSED(cli::apply_env_file("A\u00a0=1", variables), "no-break space");
  EXPECT_REFUSED(cli::apply_env_file("A=caf\xe9", variables), "must be UTF-8");
}

TEST(SeccompFile, MeansTheSameHoweverItWasSaved) {
  const test::TempDir directory;
  for (const std::string& saved : as_saved(R"({"defaultAction": "SCMP_ACT_ALLOW",
           "syscalls": [{"names": ["mkdir"], "action": "SCMP_ACT_ERRNO"}]})")) {
    const Settings settings =
        make_settings({.security_opt = {"seccomp=" + directory.write("profile.json", saved)}});
    EXPECT_EQ(security_of(settings.isolation).seccomp->rules.at(0).calls, Words{"mkdir"});
  }
}

TEST(SeccompFile, LosesNoRuleInSilence) {
  const test::TempDir directory;
  const auto read = [&](const std::string& rest) {
    const std::string text = R"({"defaultAction": "SCMP_ACT_ALLOW", )" + rest + "}";
    return make_settings({.security_opt = {"seccomp=" + directory.write("profile.json", text)}});
  };
  EXPECT_REFUSED(read(R"("Syscalls": [])"), "write 'Syscalls' as 'syscalls'");
  EXPECT_REFUSED(read(R"("syscalls": [{"name": "a", "names": ["b"], "action": "SCMP_ACT_KILL"}])"),
                 "not both");
}

TEST(ShellWords, QuotesAndBackslashesGroupAndNothingExpands) {
  EXPECT_EQ(split_shell_words(R"( a  'b c' "d \"e\" \n" f\ g '' $HOME x"y"z)"),
            (Words{"a", "b c", "d \"e\" \\n", "f g", "", "$HOME", "xyz"}));
  EXPECT_EQ(split_shell_words("a \\\n b"), (Words{"a", "b"}));
  EXPECT_REFUSED(split_shell_words("echo 'open"), "inside quotes");
}

TEST(Ports, BindLoopbackUnlessToldOtherwise) {
  EXPECT_EQ(netns::parse_ports("8080:80").at(0), (netns::Port{"127.0.0.1", 8080, 80}));
  EXPECT_EQ(netns::parse_ports("80/tcp").at(0), (netns::Port{"127.0.0.1", 0, 80}));
  EXPECT_EQ(netns::parse_ports("0.0.0.0::80").at(0), (netns::Port{"0.0.0.0", 0, 80}));
  EXPECT_EQ(netns::parse_ports("[::1]:1:2").at(0).endpoint(), "[::1]:1");
  for (const char* bad : {"", "1:0", "65536:1", "-1:1", "host:1:2", "1:2/sctp", "1-2:3-5"}) {
    EXPECT_THROW(netns::parse_ports(bad), Error) << bad;
  }
}

TEST(Limits, AChangeKeepsWhatItDoesNotName) {
  const spec::Limits before = change_limits(default_limits(), {.memory = "1g", .cpus = 0.5});
  const spec::Limits after = change_limits(before, {.pids = -1});
  EXPECT_EQ(after.memory, 1 << 30);
  EXPECT_EQ(after.cpu_quota, 50'000);
  EXPECT_EQ(after.cpu_period, 100'000);
  EXPECT_EQ(after.pids, std::nullopt);
  EXPECT_REFUSED(change_limits(before, {.memory = "1"}), "the least is 6m");
  EXPECT_REFUSED(change_limits(before, {.cpus = 1, .cpu_quota = 5000}), "not both");
}

TEST(Settings, AnExplicitNetworkWins) {
  EXPECT_EQ(make_settings({}).network_mode(), NetworkMode::none);
  EXPECT_EQ(make_settings({}, 0).network_mode(), NetworkMode::unrestricted);
  EXPECT_EQ(make_settings({.ports = {"1:2"}}).network_mode(), NetworkMode::unrestricted);
  EXPECT_EQ(make_settings({.network = "none"}, 0).network_mode(), NetworkMode::none);
  EXPECT_REFUSED(make_settings({.network = "host"}, 0), "no ports to publish");
}

TEST(Settings, HostPortAndWhatItImpliesMakeNoDifference) {
  const Settings plain = make_settings({});
  const Settings published = make_settings({}, 5901);
  EXPECT_EQ(find_difference(plain, published), std::nullopt);
  EXPECT_EQ(find_difference(published, plain), std::nullopt);
  EXPECT_EQ(find_difference(plain, make_settings({.image_name = "docker.io/library/ubuntu"})),
            std::nullopt);
  EXPECT_EQ(find_difference(published, make_settings({.network = "none"})),
            "network_disabled or network");
  EXPECT_EQ(find_difference(make_settings({.network = "host"}), plain),
            "network_disabled or network");
  EXPECT_EQ(find_difference(plain, make_settings({.mem_limit = "1g"})), "mem_limit");
}

TEST(Settings, RefusesTextThatCouldMeanSomethingElse) {
  EXPECT_REFUSED(make_settings({.hostname = "a\n1.2.3.4 bank"}), "the hostname");
  EXPECT_REFUSED(make_settings({.environment = {{"A=B", "c"}}}), "environment");
  EXPECT_REFUSED(make_settings({.user = std::string("1000\0", 5)}), "user: text must be UTF-8");
  EXPECT_REFUSED(make_settings({.tmpfs = {"/a/../proc/sys"}}), "in /proc");
  EXPECT_REFUSED(make_settings({.tmpfs = {"/a", "/a/"}}), "two mounts");
  EXPECT_REFUSED(make_settings({.cap_add = {"CHOWN,SYS_ADMIN"}}), "unknown capability");
}

TEST(Process, TheUsersChoicesGoOverTheImages) {
  Record record{
      .id = std::string(id_length, 'a'),
      .settings = {.environment = {{"A", "user"}}},
      .image_config = {
          .env = {"A=image", "FROM_HOST", "PATH=/app"}, .entrypoint = {"entry"}, .cmd = {"cmd"}}};
  EXPECT_EQ(main_process(record).args, (Words{"entry", "cmd"}));
  EXPECT_EQ(main_process(record).env, (Words{"PATH=/app", "HOSTNAME=aaaaaaaaaaaa", "A=user"}));
  record.settings.entrypoint = "other";
  EXPECT_EQ(main_process(record).args, Words{"other"});
  record.settings.command = {"own"};
  EXPECT_EQ(main_process(record).args, (Words{"other", "own"}));
}

TEST(Signals, ByNameOrNumber) {
  EXPECT_EQ(parse_signal("sigterm"), SIGTERM);
  EXPECT_EQ(parse_signal("9"), SIGKILL);
  EXPECT_EQ(parse_signal("SIGRTMIN+3"), SIGRTMIN + 3);
  for (const char* bad : {"", "0", "65", "SIG", "TERMINATE"}) {
    EXPECT_THROW(parse_signal(bad), Error) << bad;
  }
}

}  // namespace
}  // namespace hutch::sandbox
