#include <algorithm>
#include <string>
#include <variant>
#include <vector>

#include "base/path.hpp"
#include "base/text.hpp"
#include "images/format/config.hpp"
#include "runtime/build/dockerfile/plan.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

std::string base_config(const dockerfile::BaseImage& /*image*/) {
  return R"({"os": "linux", "architecture": "amd64", "rootfs": {"diff_ids": []},
             "config": {"Env": ["A=one two", "EMPTY="], "OnBuild": ["LABEL a=$A"]}})";
}

void check_step(const dockerfile::Step& step) {
  require(printable(step.instruction) == step.instruction, "an instruction is safe to print");
  if (const auto* run = std::get_if<dockerfile::Run>(&step.action)) {
    require(!run->command.empty(), "a command has a program");
    require(accepts([&] { check_text(join(run->command, "") + join(run->env, "")); }),
            "a command and its environment are text");
    for (const dockerfile::Mount& mount : run->mounts) {
      const std::string target = std::visit([](const auto& one) { return one.target; }, mount);
      require(target.empty() || (target != "/" && clean_path(target) == target),
              "a mount's target is a clean path");
    }
  } else if (const auto* copy = std::get_if<dockerfile::Copy>(&step.action)) {
    require(!copy->sources.empty() && copy->destination.starts_with('/'),
            "a copy has a source, and an absolute destination");
  }
}

/// Returns the config of the target, or an empty string if the text is refused.
std::string config_from(std::string_view text) {
  dockerfile::Plan plan;
  if (!accepts([&] {
        plan = dockerfile::make_plan(
            text, "Dockerfile", {.build_args = {{"B", "given"}}, .host = {"linux", "amd64", ""}},
            base_config);
      })) {
    return "";
  }
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    const dockerfile::Stage& stage = plan.stages[index];
    require(!stage.parent || *stage.parent < index, "a stage follows its parent");
    for (const dockerfile::Step& step : stage.steps) {
      check_step(step);
      dockerfile::for_each_stage_read(step, [&](dockerfile::StageIndex source) {
        require(source < index, "a stage follows those that it reads");
      });
    }
  }
  const dockerfile::Stage& target = plan.stages.back();
  const std::vector<dockerfile::StepResult> results(target.steps.size());
  std::string config;
  try {
    config = dockerfile::image_config("", target, results, plan.epoch);
  } catch (const Error& error) {
    require(error.message().find("limit") != std::string::npos, "only a limit refuses a config");
    return "";
  }
  require(images::parse_base_config(config).config.env == target.config.env,
          "a config can be read back");
  return config;
}

void check_dockerfile(std::string_view text) {
  const std::string config = config_from(text);
  if (is_utf8(text) && text.find('\r') == std::string_view::npos) {
    std::string windows;
    for (const char letter : text) {
      windows.append(letter == '\n' ? "\r" : "").push_back(letter);
    }
    require(config_from(windows) == config, "CRLF changes nothing");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_dockerfile)
