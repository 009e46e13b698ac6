#include "runtime/config/settings.hpp"

#include <algorithm>
#include <set>

#include <gmock/gmock.h>

#include "base/json.hpp"
#include "runtime/cli/config_flags.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/sandbox/state/record.hpp"
#include "tests/support/temp_dir.hpp"

// Holds what is written by hand against hutch/settings.def.
namespace hutch::test {
namespace {

using cli::Words;

SandboxConfig config_of(Words flags) {
  flags.emplace_back("image");
  cli::GlobalOptions global;
  cli::CommandLine line("run", "", std::move(flags), global);
  return cli::ConfigFlags(line).parse();
}

Words fields_that_differ(const SandboxConfig& one, const SandboxConfig& other) {
  Words names;
  SandboxConfig::for_each_field([&](const char* name, auto field) {
    if (one.*field != other.*field) {
      names.emplace_back(name);
    }
  });
  return names;
}

template <class Field>
void expect_flag_sets(const char* name, const std::string& flag) {
  if (flag.empty()) {
    return;
  }
  Words arguments = {flag};
  if (!std::is_same_v<Field, bool>) {
    arguments.emplace_back(std::is_same_v<Field, SandboxConfig::Variables> ? "NAME=7" : "7");
  } else if (flag == "--init") {
    arguments = {"--init=false"};
  }
  EXPECT_THAT(fields_that_differ(config_of({}), config_of(arguments)), testing::ElementsAre(name))
      << flag;
}

TEST(Declarations, EachFlagSetsItsFieldAndNoOther) {
#define HUTCH_SETTING(type, name, initial, flag) \
  expect_flag_sets<decltype(SandboxConfig::name)>(#name, flag);
#include "hutch/settings.def"
}

TEST(Declarations, EachFlagOfRunBelongsToASetting) {
  const std::set<std::string> declared = {
#define HUTCH_SETTING(type, name, initial, flag) flag,
#include "hutch/settings.def"
  };
  Words others;
  for (const cli::Synopsis::Option& option : cli::CommandLine::describe(cli::run).options) {
    if (std::ranges::none_of(option.names, [&](auto& name) { return declared.contains(name); })) {
      others.push_back(option.names.back());
    }
  }
  EXPECT_THAT(others,
              testing::UnorderedElementsAre("--help", "--debug", "--detach", "--name", "--attach",
                                            "--cidfile", "--label-file", "--quiet", "--config",
                                            "--env-file", "--detach-keys", "--sig-proxy"));
}

TEST(ConfigFlags, WinOverTheCheckAndTheEntrypointOfAFile) {
  const TempDir directory;
  const std::string file = directory.write(
      "box.yaml", "{health_argv: [old], health_retries: 9, entrypoint: sh, entrypoint_args: [-c]}");
  const auto with = [&](const char* flag) {
    return sandbox::make_settings(config_of({"--config", file, flag}));
  };
  EXPECT_EQ(with("--no-healthcheck").service.health_check, HealthCheck{.test = {"NONE"}});
  EXPECT_EQ(with("--health-cmd=new").service.health_check,
            (HealthCheck{.test = {"CMD-SHELL", "new"}, .retries = 9}));
  EXPECT_EQ(with("--entrypoint=ls").entrypoint_args, Words{});
  EXPECT_EQ(with("--rm").entrypoint_args, Words{"-c"});
}

template <class Field>
Field sample() {
  if constexpr (std::is_arithmetic_v<Field>) {
    return 1;
  } else if constexpr (requires { typename Field::mapped_type; }) {
    return {{"name", "7"}};
  } else if constexpr (std::is_constructible_v<Field, const char*>) {
    return "7";
  } else {
    return {sample<typename Field::value_type>()};
  }
}

template <class Field>
void expect_stored(const char* name, Field SandboxConfig::*given, Field sandbox::Settings::*kept,
                   bool is_compared) {
  const SandboxConfig plain{.entrypoint = "program"};
  SandboxConfig config = plain;
  config.*given = sample<Field>();
  const sandbox::Record record{.settings = sandbox::make_settings(config)};
  const std::string stored = encode(record);
  EXPECT_EQ(parse_json(stored).at("settings").at(name), Json(config.*given)) << name;
  EXPECT_EQ(sandbox::decode_record(stored).settings.*kept, config.*given) << name;
  EXPECT_EQ(find_difference(sandbox::make_settings(plain), record.settings),
            is_compared ? std::optional<std::string>(name) : std::nullopt);
}

TEST(Declarations, AStoredSettingIsKeptUnderItsNameAndComparedByItsRule) {
#define HUTCH_STORED_SETTING(type, name, initial, flag, rule) \
  expect_stored(#name, &SandboxConfig::name, &sandbox::Settings::name, std::string(#rule) != "any");
#include "hutch/settings.def"
}

TEST(Declarations, ADifferenceNamesTheSettingsThatCanCauseIt) {
  const auto cause = [](const SandboxConfig& wanted) {
    return find_difference(sandbox::make_settings({}), sandbox::make_settings(wanted));
  };
  EXPECT_EQ(cause({}), std::nullopt);
  EXPECT_EQ(cause({.image_tag = "old"}), "image_name or image_tag");
  EXPECT_EQ(cause({.mem_limit = "64m"}), "mem_limit");
  EXPECT_EQ(cause({.cpus = 1}), "cpu_period or cpu_quota or cpus");
  EXPECT_EQ(cause({.network_disabled = false}), "network_disabled or network");
  EXPECT_EQ(cause({.ports = {"80"}}), "ports");
  EXPECT_EQ(cause({.privileged = true}), "privileged");
  EXPECT_EQ(cause({.tmpfs = {"/tmp"}}), "mounts or tmpfs or mount_specs");
  EXPECT_EQ(cause({.security_opt = {"no-new-privileges=false"}}), "security_opt");
  EXPECT_EQ(cause({.setup_script = "true"}), "packages or setup_script");
  EXPECT_EQ(cause({.ttl = "1h"}), "ttl");
}

}  // namespace
}  // namespace hutch::test
