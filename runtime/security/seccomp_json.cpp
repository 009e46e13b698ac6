#include <linux/seccomp.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/kernel.hpp"
#include "base/text.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "runtime/security/seccomp_names.hpp"
#include "runtime/security/seccomp_profile.hpp"

namespace hutch::security {
namespace {

using spec::SeccompCondition;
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
  // Docker ignores a key's case. To pass over such a key would drop a rule that holds there.
  for (const auto& item : object.items()) {
    if (item.key() != key && to_lower(item.key()) == to_lower(key)) {
      fail(ErrorCode::invalid_argument, "write {} as '{}'", quote(item.key()), key);
    }
  }
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? fallback : found->get<T>();
}

[[noreturn]] void refuse(const char* kind, const std::string& name) {
  fail(ErrorCode::invalid_argument, "the {} {} is not supported", kind, quote(name));
}

auto look_up(const auto& table, const std::string& name, const char* kind) {
  const auto found = std::ranges::find(table, name, [](auto& entry) { return entry.first; });
  if (found == table.end()) {
    refuse(kind, name);
  }
  return found->second;
}

spec::SeccompAction parse_action(const std::string& name, unsigned error_number) {
  const spec::SeccompAction action = look_up(seccomp_actions, name, "action");
  // A sandbox has no agent to notify, and could trace itself past the filter.
  if (action == SECCOMP_RET_USER_NOTIF || action == SECCOMP_RET_TRACE) {
    refuse("action", name);
  }
  return action == SECCOMP_RET_ERRNO ? action | (error_number & SECCOMP_RET_DATA) : action;
}

SeccompCondition parse_condition(const Json& json) {
  return {.argument = json.at("index"),
          .op = look_up(seccomp_operators, json.at("op"), "operator"),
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
  if (json.contains("name") && !field<Words>(json, "names").empty()) {
    fail(ErrorCode::invalid_argument, "a rule has either 'name' or 'names', not both");
  }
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
    rank_as_libseccomp_does(profile);
    return profile;
  } catch (const Json::exception& error) {
    // What comes before the first space is the library's number for the error.
    fail(ErrorCode::invalid_argument, "it is not a seccomp profile: {}",
         printable(cut(error.what(), ' ').after.value_or("")));
  }
}

}  // namespace hutch::security
