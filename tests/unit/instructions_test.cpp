#include <gmock/gmock.h>

#include "runtime/build/dockerfile/config_editor.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::dockerfile {
namespace {

using testing::ElementsAre;

images::RunConfig changed_by(const std::vector<std::string>& changes) {
  images::RunConfig config{.env = {"OLD=was"}, .working_dir = "/app", .cmd = {"old"}};
  apply_changes(changes, config);
  return config;
}

std::vector<std::string> env_after(const std::string& change) {
  return changed_by({change}).env;
}

TEST(Instructions, EnvFollowsADockerfilesRules) {
  EXPECT_THAT(env_after(R"(ENV A=1  B="two $OLD" C='$OLD' D=\$OLD\ x E=)"),
              ElementsAre("OLD=was", "A=1", "B=two was", "C=$OLD", "D=$OLD x", "E="));
  EXPECT_THAT(env_after(R"(ENV OLD=new A=${OLD}_$MISSING$ B="\n\"")"),
              ElementsAre("OLD=new", "A=was_$", R"(B=\n")"));
  EXPECT_THAT(env_after("  env A the rest = one value \r\n"),
              ElementsAre("OLD=was", "A=the rest = one value"));
  EXPECT_REFUSED(env_after("ENV A"), "NAME=VALUE");
  EXPECT_REFUSED(env_after("ENV"), "needs an argument");
  EXPECT_REFUSED(env_after("ENV A=1 B"), "NAME=VALUE");
  EXPECT_REFUSED(env_after("ENV A='1"), "quote");
  EXPECT_REFUSED(env_after("ENV A=1\nENV B=2"), "several lines");
}

TEST(Instructions, VariablesTakeModifiers) {
  EXPECT_EQ(
      changed_by({"ENV E=", "USER ${E:-a}|${E-b}|${N-c}|${E:+d}|${E+e}|${N:-${OLD:?} f}"}).user,
      "a||c||e|was f");
  EXPECT_REFUSED(env_after("ENV A=${N?}"), "N is not set");
  EXPECT_EQ(changed_by({"USER ${OLD%s}"}).user, "wa");
  EXPECT_REFUSED(env_after("ENV A=${OLD^}"), "modifier must be");
  EXPECT_REFUSED(env_after("ENV A=${OLD:-x"), "closing brace");
  std::string nested = "USER ";
  for (int depth = 0; depth < 33; ++depth) {
    nested += "${N:-";
  }
  EXPECT_REFUSED(env_after(nested), "nested more than 32 deep");
  EXPECT_REFUSED(changed_by(std::vector<std::string>(64, "ENV OLD=$OLD$OLD")), "limit of 1 MiB");
}

TEST(Instructions, CommandsHaveTwoForms) {
  EXPECT_THAT(changed_by({R"(CMD ["a", "$OLD"])"}).cmd, ElementsAre("a", "$OLD"));
  EXPECT_THAT(changed_by({"CMD [ -d $OLD ]"}).cmd, ElementsAre("/bin/sh", "-c", "[ -d $OLD ]"));
  EXPECT_THAT(changed_by({"ENTRYPOINT a"}).cmd, ElementsAre());
  EXPECT_THAT(changed_by({R"(CMD ["b"])", "ENTRYPOINT a"}).cmd, ElementsAre("b"));
  EXPECT_THAT(changed_by({R"(HEALTHCHECK cmd ["a"])"}).healthcheck->test, ElementsAre("CMD", "a"));
  EXPECT_THAT(changed_by({"HEALTHCHECK NONE"}).healthcheck->test, ElementsAre("NONE"));
  EXPECT_REFUSED(changed_by({"CMD [1]"}), "only strings");
  EXPECT_REFUSED(changed_by({"CMD [{}]"}), "only strings");
  EXPECT_REFUSED(changed_by({"CMD " + std::string(100000, '[') + std::string(100000, ']')}),
                 "only strings");
  EXPECT_REFUSED(changed_by({R"(CMD ["\u0000"])"}), "NUL");
}

TEST(Instructions, CheckTheirArguments) {
  EXPECT_THAT(changed_by({"EXPOSE 7-8/udp 80", "EXPOSE 80/tcp"}).exposed_ports,
              ElementsAre("7/udp", "8/udp", "80/tcp"));
  EXPECT_THAT(changed_by({"VOLUME /b /a"}).volumes, ElementsAre("/a", "/b"));
  EXPECT_EQ(changed_by({"WORKDIR a b/../c"}).working_dir, "/app/c");
  for (const char* change : {"EXPOSE 0", "EXPOSE 9-8", "EXPOSE 80/ip", "VOLUME /", R"(VOLUME [""])",
                             "STOPSIGNAL NONE", "HEALTHCHECK true", "HEALTHCHECK CMD []",
                             "HEALTHCHECK --retries=-1 CMD a", "HEALTHCHECK --every=1s CMD a",
                             "ONBUILD from a", "LABEL hutch.seccomp=browser", "FROM a"}) {
    EXPECT_REFUSED(changed_by({change}), "a change: ") << change;
  }
}

}  // namespace
}  // namespace hutch::dockerfile
