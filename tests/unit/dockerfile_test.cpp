#include <fnmatch.h>

#include <gmock/gmock.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "runtime/build/dockerfile/pattern.hpp"
#include "runtime/build/dockerfile/plan.hpp"
#include "tests/unit/refusal.hpp"

namespace hutch::dockerfile {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// The image "triggers" has ONBUILD instructions, and "missing" is not found.
std::string config_of_image(const BaseImage& image) {
  if (image.name == "missing") {
    fail(ErrorCode::not_found, "no such image");
  }
  Json json = {{"os", "linux"},
               {"architecture", "arm64"},
               {"author", "base"},
               {"created", "2020-01-01T00:00:00Z"},
               {"unknown", 1},
               {"config", {{"Env", {"PATH=/bin", "BASE=image"}}, {"Cmd", {"sh"}}, {"Odd", 2}}},
               {"rootfs", {{"diff_ids", {images::Digest::of("base").text()}}}}};
  if (image.name == "triggers") {
    json["config"]["OnBuild"] = {"ENV T=$BASE", "COPY --from=tools /a /b", "RUN <<A\none\nA"};
  }
  return json.dump();
}

Plan plan_of(const std::string& text, Arguments arguments = {}) {
  arguments.host = {"linux", "amd64", ""};
  return make_plan(text, "Dockerfile", arguments, config_of_image);
}

Stage stage_of(const std::string& body, const Arguments& arguments = {}) {
  return plan_of("FROM base\n" + body, arguments).stages.back();
}

template <class Action>
Action last_action(const std::string& body, const Arguments& arguments = {}) {
  return std::get<Action>(stage_of(body, arguments).steps.back().action);
}

std::string script_of(const std::string& body) {
  return last_action<dockerfile::Run>(body).command.back();
}

template <class Kind>
Kind mount_of(const std::string& fields) {
  const std::string body = "ARG V=a,b\nWORKDIR /w\nRUN --mount=" + fields + " true";
  return std::get<Kind>(last_action<dockerfile::Run>(body).mounts.at(0));
}

std::string expansion_of(const std::string& word) {
  return stage_of("ARG V=a.b.é.b E=\nLABEL x=" + word).config.labels.at("x");
}

std::string repeated(const std::string& text, int times) {
  return join(std::vector<std::string>(times, text), "");
}

std::vector<std::string> stage_names(const Plan& plan) {
  std::vector<std::string> names;
  for (const Stage& stage : plan.stages) {
    names.push_back(stage.name);
  }
  return names;
}

std::vector<StageIndex> stages_read_by(const Stage& stage) {
  std::vector<StageIndex> sources;
  for (const Step& step : stage.steps) {
    for_each_stage_read(step, [&](StageIndex source) { sources.push_back(source); });
  }
  return sources;
}

TEST(Dockerfile, JoinsLinesAndDropsComments) {
  EXPECT_EQ(script_of("  run a \\ \n  # gone\n\n  b # kept\\\nc"), "a   b # keptc");
  EXPECT_EQ(script_of("RUN a\nRUN b\\\\\n"), "b\\\\");
  EXPECT_EQ(script_of("# \xe9 \\\nRUN a \\"), "a");
}

TEST(Dockerfile, TakesAShellsTestForAScript) {
  for (const std::string script :
       {R"([[ "$A" == b ]] && c)", "[[ 1 -lt 2 ]]", R"([ "$A" ] || b)"}) {
    EXPECT_EQ(script_of("RUN " + script), script);
    EXPECT_THAT(stage_of("HEALTHCHECK CMD " + script).config.healthcheck->test,
                ElementsAre("CMD-SHELL", script));
  }
}

TEST(Dockerfile, RefusesAnArrayOfManyObjects) {
  EXPECT_REFUSED(stage_of("CMD [" + repeated("{},", 500'000) + "{}]"), "only strings");
}

TEST(Dockerfile, ReadsDirectivesOnlyAtItsTop) {
  const std::string body = "FROM base\nLABEL a=c:\\d`$e `\n b=1";
  EXPECT_EQ(plan_of("# syntax=docker/dockerfile:1.7-labs\n#Escape = `\n" + body)
                .stages[0]
                .config.labels.at("a"),
            "c:\\d$e");
  EXPECT_REFUSED(plan_of("# note\n# escape=`\n" + body), "Dockerfile:5: 'b' is not");
  EXPECT_REFUSED(plan_of("# escape=`\n# escape=`\n"), "Dockerfile:2: the directive escape");
  EXPECT_REFUSED(plan_of("# escape=x\n"), "Dockerfile:1: the escape character");
  EXPECT_REFUSED(plan_of("# syntax=example.com/other:1\n"), "Dockerfile:1: the only syntax");
  EXPECT_THAT(plan_of("# check=skip=all;error=true\nFROM base").warnings,
              ElementsAre(HasSubstr("Dockerfile:1: Hutch runs no build checks")));
}

TEST(Dockerfile, ReadsWhatWindowsSaves) {
  const std::string text = "# escape=`\r\nFROM base\r\nCOPY <<A `\r\n /f\r\none\r\nA\r\n";
  std::string utf16 = "\xff\xfe";
  for (const char letter : text) {
    utf16 += {letter, '\0'};
  }
  for (const std::string& bytes : {text, "\xef\xbb\xbf" + text, utf16}) {
    const Copy copy = std::get<Copy>(plan_of(bytes).stages[0].steps.at(0).action);
    EXPECT_EQ(copy.sources.at(0).content, "one\n");
    EXPECT_EQ(copy.destination, "/f");
  }
  EXPECT_REFUSED(plan_of("FROM base\rRUN a\r"), "CR alone");
  EXPECT_REFUSED(stage_of("LABEL a=\xe9"), "Dockerfile:2: text must be UTF-8");
}

TEST(Dockerfile, ErrorsGiveTheLine) {
  EXPECT_REFUSED(plan_of("# only\n"), "Dockerfile: it has no FROM");
  EXPECT_REFUSED(plan_of("\nRUN a"), "Dockerfile:2: RUN: only ARG can come before");
  EXPECT_REFUSED(plan_of("\nFROM missing"), "Dockerfile:2: no such image");
  EXPECT_REFUSED(plan_of("FROM $A"), "Dockerfile:1: FROM: its image is empty");
  EXPECT_REFUSED(plan_of("FROM a b"), "Dockerfile:1: FROM: expected IMAGE");
  EXPECT_REFUSED(plan_of("FROM a AS 1"), "cannot name a stage");
  EXPECT_REFUSED(stage_of("RUN <<A\n\nA\nRUN a\\\n b\nCOPI a"), "Dockerfile:7: 'COPI' is not");
  EXPECT_REFUSED(stage_of("COPY --form=a b c\nFROM base"), "Dockerfile:2: COPY: there is no");
  EXPECT_REFUSED(stage_of("COPY --link --link a b"), "--link is given twice");
  EXPECT_REFUSED(stage_of("COPY --chown a b"), "--chown needs a value");
  EXPECT_REFUSED(stage_of("COPY --from=missing a b"), "Dockerfile:2: no such image");
  EXPECT_REFUSED(stage_of("\nRUN <<A\n A"), "Dockerfile:3: the here-document needs");
  EXPECT_REFUSED(stage_of("RUN <<A\n\nA \n"), "line 4 has blanks around that");
  EXPECT_REFUSED(stage_of("SHELL sh"), "Dockerfile:2: SHELL: expected a JSON array");
  EXPECT_REFUSED(stage_of("RUN []"), "its array is empty");
}

TEST(Dockerfile, RefusesByNameWhatItCannotHonour) {
  EXPECT_REFUSED(stage_of("RUN --mount=type=ssh a"), "type=ssh is not supported");
  EXPECT_REFUSED(stage_of("RUN --security=insecure a"), "--security=insecure is not");
  EXPECT_REFUSED(stage_of("RUN --device=gpu a"), "--device is not supported");
  EXPECT_REFUSED(stage_of("ADD https://example.com/a.git#v1 /a"), "Git repository");
  EXPECT_REFUSED(stage_of("ADD git@example.com:a /a"), "Git repository");
  EXPECT_REFUSED(stage_of("LABEL hutch.seccomp=browser"), "only Hutch sets");
  EXPECT_REFUSED(stage_of("", {.labels = {{"hutch.shm-size", "1"}}}), "only Hutch sets");
}

TEST(Dockerfile, ExpandsEveryModifier) {
  EXPECT_EQ(expansion_of("${E:-a}|${E-b}|${N-c}|${E:+d}|${E+e}|${N+f}|${E?}"), "a||c||e||");
  EXPECT_EQ(expansion_of("${V#*.}|${V##*.}|${V%.*}|${V%%.*}|${V#x}"), "b.é.b|b|a.b.é|a|a.b.é.b");
  EXPECT_EQ(expansion_of("${V/b/X}|${V//b/X}|${V//.?}|${V/.*/\\/}"), "a.X.é.b|a.X.é.X|a|a/");
  EXPECT_EQ(expansion_of("${V%?.b}|${V#\\*}|${V//}|${E/*/z}|${N#a}"), "a.b.|a.b.é.b|a.b.é.b|z|");
  EXPECT_EQ(expansion_of(R"("${N:-"a b"}"'$V'\$V$1x$)"), "a b$V$Vx$");
  EXPECT_REFUSED(expansion_of("${E:?set it}"), "the variable E is empty: set it");
  EXPECT_REFUSED(expansion_of("${V:1}"), "modifier must be");
  EXPECT_REFUSED(expansion_of("${}"), "with a name");
}

/// Returns every text of up to `size` of the letters.
std::vector<std::string> all_texts(std::string_view letters, std::size_t size) {
  std::vector<std::string> texts = {""};
  for (std::size_t next = 0; texts[next].size() < size; ++next) {
    for (const char letter : letters) {
      texts.push_back(texts[next] + letter);
    }
  }
  return texts;
}

TEST(Dockerfile, PatternsMatchAsFnmatchDoes) {
  for (const std::string& pattern : all_texts("ab*?", 4)) {
    for (const std::string& value : all_texts("ab", 4)) {
      std::vector<std::string> rests;
      for (std::size_t size = 0; size <= value.size(); ++size) {
        if (::fnmatch(pattern.c_str(), value.substr(0, size).c_str(), 0) == 0) {
          rests.push_back(value.substr(size));
        }
      }
      rests.resize(std::max<std::size_t>(rests.size(), 1), value);
      Budget budget;
      ASSERT_EQ(remove_prefix(value, pattern, Match::shortest, budget), rests.front()) << pattern;
      ASSERT_EQ(remove_prefix(value, pattern, Match::longest, budget), rests.back()) << pattern;
    }
  }
}

TEST(Dockerfile, ArgumentsHaveScopes) {
  const Plan plan = plan_of(
      "ARG G=global H=$G-2 I=base\n"
      "FROM $I AS one\nLABEL before=$G\nARG H A=1 B=$A$N N=${N:?} U\nENV A=env\nARG A=2 BASE=arg\n"
      "FROM one\nRUN true\n"
      "FROM base\nRUN --mount=from=1,target=/m true",
      {.build_args = {{"N", "given"}, {"TYPO", ""}}});
  EXPECT_EQ(plan.stages[0].config.labels.at("before"), "");
  EXPECT_THAT(plan.stages[1].config.env, ElementsAre("PATH=/bin", "BASE=image", "A=env"));
  EXPECT_THAT(std::get<dockerfile::Run>(plan.stages[1].steps[0].action).env,
              ElementsAre("A=env", "B=1", "BASE=arg", "H=global-2", "N=given", "PATH=/bin"));
  EXPECT_THAT(std::get<dockerfile::Run>(plan.stages[2].steps[0].action).env,
              ElementsAre("BASE=image", "PATH=/bin"));
  EXPECT_THAT(plan.warnings, ElementsAre("no ARG declares the build argument 'TYPO'"));
}

TEST(Dockerfile, ProxiesStayOutOfTheHistoryEvenIfDeclared) {
  const Arguments arguments{.build_args = {{"http_proxy", "p"}}};
  const Step step = stage_of("RUN a", arguments).steps[0];
  EXPECT_EQ(step.created_by, "RUN /bin/sh -c a");
  EXPECT_THAT(std::get<dockerfile::Run>(step.action).env, Not(Contains("http_proxy=p")));
  EXPECT_THAT(std::get<dockerfile::Run>(step.action).proxy_env,
              ElementsAre("HTTP_PROXY=p", "http_proxy=p"));
  const Step declared = stage_of("ARG http_proxy\nRUN a", arguments).steps[1];
  EXPECT_EQ(declared.created_by, "RUN /bin/sh -c a");
  EXPECT_THAT(std::get<dockerfile::Run>(declared.action).proxy_env, ElementsAre("HTTP_PROXY=p"));
}

TEST(Dockerfile, KnowsThePlatforms) {
  const Plan plan = plan_of(
      "FROM --platform=$BUILDPLATFORM base AS a\nFROM scratch AS Z\nCOPY --from=a a a\n"
      "ARG TARGETARCH TARGETVARIANT BUILDOS TARGETSTAGE\n"
      "USER $TARGETARCH$TARGETVARIANT$TARGETOS-$BUILDOS-$TARGETSTAGE",
      {.platform = "linux/arm/v6"});
  EXPECT_EQ(plan.stages[0].image->platform, "linux/amd64");
  EXPECT_EQ(plan.stages[1].platform.text(), "linux/arm/v6");
  EXPECT_EQ(plan.stages[1].config.user, "armv6-linux-z");
}

TEST(Dockerfile, PlansOnlyTheStagesThatAreNeeded) {
  const std::string text =
      "FROM missing AS unused\nRUN --security=insecure a\nFROM base AS A\nFROM a AS b\n"
      "FROM scratch\nCOPY --from=B a a\nCOPY --from=triggers a a\nCOPY --from=2 a a";
  const Plan plan = plan_of(text);
  EXPECT_THAT(stage_names(plan), ElementsAre("triggers", "a", "b", "stage-3"));
  EXPECT_THAT(plan.stages[0].steps, IsEmpty());
  EXPECT_EQ(plan.stages[2].parent, 1);
  EXPECT_THAT(stages_read_by(plan.stages[3]), ElementsAre(2, 0, 2));
  EXPECT_THAT(stage_names(plan_of(text, {.target = "A"})), ElementsAre("a"));
  EXPECT_REFUSED(plan_of(text, {.target = "c"}), "no stage named 'c', only a, b, unused");
  EXPECT_REFUSED(plan_of("FROM base AS a\nCOPY --from=a a a"), "must come before this one");
  EXPECT_REFUSED(stage_of("COPY --from=1 a a"), "must come before this one");
  EXPECT_REFUSED(stage_of("COPY --from=$A a a"), "cannot hold a variable");
}

TEST(Dockerfile, RunsTriggersOnce) {
  const Plan plan = plan_of(
      "FROM base AS tools\nFROM triggers AS a\nONBUILD COPY <<B /b\n$T\nB\nFROM a AS b\nFROM b");
  EXPECT_THAT(stages_read_by(plan.stages[1]), ElementsAre(0));
  EXPECT_EQ(plan.stages[1].steps[2].instruction, "ONBUILD RUN <<A (one)");
  EXPECT_EQ(plan.stages[1].steps[2].location, "Dockerfile:2");
  EXPECT_THAT(plan.stages[1].config.on_build, ElementsAre("COPY <<B /b\n$T\nB"));
  EXPECT_EQ(std::get<Copy>(plan.stages[2].steps.at(0).action).sources[0].content, "image\n");
  EXPECT_THAT(plan.stages[2].config.on_build, IsEmpty());
  EXPECT_THAT(plan.stages[3].steps, IsEmpty());
  EXPECT_REFUSED(stage_of("ONBUILD ONBUILD RUN a"), "ONBUILD cannot hold ONBUILD");
}

TEST(Dockerfile, RunsHeredocs) {
  EXPECT_EQ(script_of("RUN <<-A\n\t# $B \\\n\n\tA"), "# $B \\\n\n");
  EXPECT_EQ(script_of("RUN a <<A 3<< 'B C' >f\n1\nA\n2\nB C"), "a <<A 3<< 'B C' >f\n1\nA\n2\nB C");
  EXPECT_EQ(script_of("RUN a '<<A' <<<B $(((1) << C))"), "a '<<A' <<<B $(((1) << C))");
  const auto run = last_action<dockerfile::Run>("SHELL [\"ash\", \"-ec\"]\nRUN <<A\n#!/bin/b\nA");
  EXPECT_THAT(run.command, ElementsAre("ash", "-ec", "/dev/pipes/A"));
  EXPECT_EQ(run.script->content, "#!/bin/b\n");
  EXPECT_REFUSED(stage_of("RUN <<../a\n#!\n../a"), "cannot be the name of a file");
}

TEST(Dockerfile, PlansCopies) {
  const Copy copy = last_action<Copy>(
      "ARG U=1\nWORKDIR /w\nCOPY --chown=\"$U:2\" --chmod=u+x --link --exclude=a --exclude=b "
      "f$U <<A <<-'B' sub/.\n'$U' \\$U\nA\n\t$U\nB");
  EXPECT_EQ(copy.destination, "/w/sub/");
  EXPECT_EQ(copy.chown + copy.chmod, "1:2u+x");
  EXPECT_TRUE(copy.link && !copy.unpack_paths);
  EXPECT_THAT(copy.excludes, ElementsAre("a", "b"));
  EXPECT_EQ(copy.sources.at(0).name, "f1");
  EXPECT_EQ(copy.sources.at(1).content + copy.sources.at(2).content, "'1' $U\n$U\n");
  EXPECT_EQ(last_action<Copy>(R"(ADD ["a b", "../c d"])").destination, "/c d");
  EXPECT_FALSE(last_action<Copy>("ADD --unpack=false a b").unpack_paths);

  const Step download = stage_of("ADD https://me:secret@example.com/a /b").steps[0];
  EXPECT_EQ(download.created_by, "ADD https://example.com/a /b");
  EXPECT_EQ(download.instruction, download.created_by);
  EXPECT_REFUSED(stage_of("COPY a"), "one or more sources");
  EXPECT_REFUSED(stage_of("COPY a <<A\nA"), "a path to copy to");
  EXPECT_REFUSED(stage_of("COPY http://example.com/a b"), "use ADD");
  EXPECT_REFUSED(stage_of("ADD --checksum=sha256:0 a b"), "which is a URL");
  EXPECT_REFUSED(stage_of("ADD --checksum=$UNSET http://example.com/a b"), "--checksum: ");
}

TEST(Dockerfile, PlansMounts) {
  const auto bind = mount_of<BindMount>("dst=$V,src=../x,rw");
  EXPECT_EQ(bind.target + " " + bind.source, "/w/a,b /x");
  EXPECT_FALSE(bind.read_only);
  EXPECT_TRUE(mount_of<BindMount>("type=bind").read_only);

  const auto cache = mount_of<CacheMount>("type=cache,target=/c/,sharing=private,mode=700,uid=5");
  EXPECT_EQ(cache.id, "/c");
  EXPECT_EQ(cache.sharing, CacheMount::Sharing::exclusive);
  EXPECT_EQ(std::tie(cache.mode, cache.uid, cache.gid), std::tuple(0700U, 5U, 0U));
  EXPECT_EQ(mount_of<TmpfsMount>("type=tmpfs,target=/t,size=2m").size, 2 << 20);

  EXPECT_EQ(mount_of<SecretMount>("type=secret,id=a/b").target, "/run/secrets/b");
  EXPECT_EQ(mount_of<SecretMount>("type=secret,target=/a/b,required").id, "b");
  EXPECT_EQ(mount_of<SecretMount>("type=secret,id=a,env=A").target, "");
  for (const char* fields :
       {"target=/", "type=nfs", "mode=1", "ro,rw", "type=cache,sharing=no", "type=cache,mode=8",
        "type=cache,uid=me", "type=secret", "type=secret,id=..", "type=tmpfs,size=big"}) {
    EXPECT_REFUSED(mount_of<BindMount>(fields), "Dockerfile:4: RUN: --mount: ") << fields;
  }
}

TEST(Dockerfile, WritesDockersHistory) {
  const Stage stage = stage_of(
      "MAINTAINER me\nARG A=1 B\nWORKDIR w\nENV C=\"$A 2\"\nRUN [\"a\", \"b\"]\nONBUILD RUN a\n"
      "COPY --chown=1 a .\nEXPOSE 80 53/UDP\nVOLUME /v /w\nSHELL [\"ash\", \"-c\"]\nCMD a \"b\"\n"
      "HEALTHCHECK --interval=90s --timeout=1500ms --retries=2 CMD a");
  std::vector<StepResult> results(stage.steps.size());
  results[2] = {images::Digest::of("w"), 1'000'000'000};
  results[4] = {images::Digest::of("run"), 20'500'000'000};
  const std::string base = config_of_image({});
  const Json json = parse_json(image_config(base, stage, results, std::nullopt));

  std::vector<std::string> lines;
  for (const Json& entry : json["history"]) {
    lines.push_back(entry.value("created", "").substr(entry.empty() ? 0 : 17) +
                    (entry.contains("empty_layer") ? " " : " + ") + entry.value("created_by", ""));
  }
  EXPECT_EQ(join(lines, "\n"),
            " + "
            R"(
01Z MAINTAINER me
01Z ARG A=1 B
01Z + WORKDIR /w
01Z ENV C=1 2
20.5Z + RUN |2 A=1 B= a b
20.5Z COPY --chown=1 a .
20.5Z EXPOSE [53/udp 80/tcp]
20.5Z VOLUME [/v /w]
20.5Z SHELL [ash -c]
20.5Z CMD ["ash" "-c" "a \"b\""]
20.5Z HEALTHCHECK {Test:[CMD-SHELL a] Interval:1m30s Timeout:1.5s StartPeriod:0s StartInterval:0s Retries:2})");
  EXPECT_EQ(json["created"], "1970-01-01T00:00:20.5Z");
  EXPECT_EQ(json["author"], "me");
  EXPECT_EQ(json["rootfs"]["diff_ids"].size(), 3);
  EXPECT_EQ(json["config"]["OnBuild"], Json({"RUN a"}));
  EXPECT_EQ(json["unknown"].get<int>() + json["config"]["Odd"].get<int>(), 3);

  const std::string fixed = image_config(base, stage, results, 60);
  results[4].created += 1;
  EXPECT_EQ(image_config(base, stage, results, 60), fixed);
  EXPECT_EQ(parse_json(fixed)["created"], "1970-01-01T00:01:00Z");
}

TEST(Dockerfile, TakesTheEpochFromAnArgument) {
  const std::string text = "ARG SOURCE_DATE_EPOCH=5\nFROM base";
  EXPECT_EQ(plan_of(text).epoch, 5);
  EXPECT_EQ(plan_of(text, {.build_args = {{"SOURCE_DATE_EPOCH", "0"}}}).epoch, 0);
  EXPECT_EQ(plan_of(text, {.build_args = {{"SOURCE_DATE_EPOCH", ""}}}).epoch, std::nullopt);
  EXPECT_REFUSED(plan_of(text, {.build_args = {{"SOURCE_DATE_EPOCH", "now"}}}), "of seconds");
}

TEST(Dockerfile, HasLimits) {
  const std::string large = "ARG A=x\n" + repeated("ARG A=$A$A\n", 19);
  EXPECT_REFUSED(plan_of(std::string((4 << 20) + 1, '#')), "limit of 4 MiB");
  EXPECT_REFUSED(stage_of(repeated("USER a\n", 10'000)), "Dockerfile:10001: there are more");
  EXPECT_REFUSED(stage_of(repeated("FROM a\n", 1'000)), "more stages than the limit of 1000");
  EXPECT_REFUSED(stage_of(repeated("ONBUILD RUN a\n", 1'001)), "more triggers than the limit");
  EXPECT_REFUSED(stage_of(large + "USER $A$A$A"), "limit of 1 MiB");
  EXPECT_REFUSED(stage_of(large + repeated("RUN a\n", 20)), "history is larger than the limit");
  EXPECT_REFUSED(stage_of(large + "ENV B=$A\nUSER ${A//x/$A}"), "limit of 64 MiB");
  EXPECT_REFUSED(stage_of("ENV A=" + std::string(1 << 20, 'x') + repeated("\nRUN a", 100)),
                 "limit of 64 MiB");

  const std::string chain =
      "FROM base AS s\n" + repeated("FROM base AS s\nCOPY --from=s a a\n", 999);
  EXPECT_EQ(plan_of(chain).stages.size(), 1'000);
}

}  // namespace
}  // namespace hutch::dockerfile
