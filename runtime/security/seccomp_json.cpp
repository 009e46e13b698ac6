#include <linux/seccomp.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/kernel.hpp"
#include "base/text.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_profile.hpp"

namespace hutch::security {
namespace {

using spec::SeccompCondition;
using Operator = SeccompCondition::Operator;
using Words = std::vector<std::string>;

#if defined(__x86_64__)
constexpr std::string_view host_architecture = "amd64";
#elif defined(__aarch64__)
constexpr std::string_view host_architecture = "arm64";
#else
#error "Name this architecture as Docker's profiles do, and check the default profile against it"
#endif

/// Go writes an empty list or a missing number as null.
template <class T>
T field(const Json& object, const char* key, T fallback = {}) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? fallback : found->get<T>();
}

template <class T>
T look_up(const std::map<std::string, T>& table, const std::string& name, const char* kind) {
  const auto found = table.find(name);
  if (found == table.end()) {
    fail(ErrorCode::invalid_argument, "the {} {} is not supported", kind, quote(name));
  }
  return found->second;
}

spec::SeccompAction parse_action(const std::string& name, unsigned error_number) {
  return look_up<spec::SeccompAction>(
      {{"SCMP_ACT_ALLOW", SECCOMP_RET_ALLOW},
       {"SCMP_ACT_ERRNO", SECCOMP_RET_ERRNO | (error_number & SECCOMP_RET_DATA)},
       {"SCMP_ACT_KILL", SECCOMP_RET_KILL_THREAD},
       {"SCMP_ACT_KILL_THREAD", SECCOMP_RET_KILL_THREAD},
       {"SCMP_ACT_KILL_PROCESS", SECCOMP_RET_KILL_PROCESS},
       {"SCMP_ACT_LOG", SECCOMP_RET_LOG},
       {"SCMP_ACT_TRAP", SECCOMP_RET_TRAP}},
      name, "action");
}

SeccompCondition parse_condition(const Json& json) {
  return {.argument = json.at("index"),
          .op = look_up<Operator>({{"SCMP_CMP_NE", Operator::not_equal},
                                   {"SCMP_CMP_LT", Operator::less},
                                   {"SCMP_CMP_LE", Operator::at_most},
                                   {"SCMP_CMP_EQ", Operator::equal},
                                   {"SCMP_CMP_GE", Operator::at_least},
                                   {"SCMP_CMP_GT", Operator::greater},
                                   {"SCMP_CMP_MASKED_EQ", Operator::masked_equal}},
                                  json.at("op"), "operator"),
          .value = field<std::uint64_t>(json, "value"),
          .masked_value = field<std::uint64_t>(json, "valueTwo")};
}

/// Whether this container meets each thing that "includes" or "excludes" asks about.
std::vector<bool> evaluate(const Json& filter, const Words& capabilities) {
  std::vector<bool> answers;
  for (const std::string& name : field<Words>(filter, "caps")) {
    answers.push_back(std::ranges::count(capabilities, name) > 0);
  }
  if (const auto architectures = field<Words>(filter, "arches"); !architectures.empty()) {
    answers.push_back(std::ranges::count(architectures, host_architecture) > 0);
  }
  if (const auto oldest = field<std::string>(filter, "minKernel"); !oldest.empty()) {
    answers.push_back(running_kernel() >= parse_kernel_version(oldest));
  }
  return answers;
}

bool applies(const Json& rule, const Words& capabilities) {
  const std::vector<bool> includes = evaluate(field<Json>(rule, "includes"), capabilities);
  const std::vector<bool> excludes = evaluate(field<Json>(rule, "excludes"), capabilities);
  return std::ranges::count(includes, false) == 0 && std::ranges::count(excludes, true) == 0;
}

spec::SeccompRule parse_rule(const Json& json) {
  spec::SeccompRule rule{
      .calls = json.contains("name") ? Words{json["name"].get<std::string>()}
                                     : json.at("names").get<Words>(),
      .action = parse_action(json.at("action"), field<unsigned>(json, "errnoRet", EPERM))};
  for (const Json& condition : field<Json>(json, "args")) {
    rule.conditions.push_back(parse_condition(condition));
  }
  return rule;
}

}  // namespace

spec::SeccompProfile parse_seccomp_profile(std::string_view json, Capabilities capabilities) {
  const Words names = capability_names(capabilities);
  try {
    const Json document = Json::parse(json);
    spec::SeccompProfile profile{parse_action(document.at("defaultAction"),
                                              field<unsigned>(document, "defaultErrnoRet", EPERM))};
    for (const Json& rule : field<Json>(document, "syscalls")) {
      if (applies(rule, names)) {
        profile.rules.push_back(parse_rule(rule));
      }
    }
    // Other runtimes skip a rule that repeats the default, and let one without conditions outrank
    // the rest wherever it stands. Profiles are written for that.
    std::erase_if(profile.rules, [&](auto& rule) { return rule.action == profile.default_action; });
    std::stable_partition(profile.rules.begin(), profile.rules.end(),
                          [](auto& rule) { return rule.conditions.empty(); });
    return profile;
  } catch (const Json::exception& error) {
    fail(ErrorCode::invalid_argument, "it is not a seccomp profile: {}", printable(error.what()));
  }
}

}  // namespace hutch::security
