#include <linux/seccomp.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/kernel.hpp"
#include "base/text.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_filter.hpp"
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
  const auto found = object.find(key);
  try {
    return found == object.end() || found->is_null() ? fallback : found->get<T>();
  } catch (const Json::type_error&) {
    fail(ErrorCode::invalid_argument, "the value of '{}' has the wrong type", key);
  }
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

/// podman's profiles can also give the errno by name, which then wins over the number.
unsigned parse_errno(const Json& object, const char* name_key, const char* number_key) {
  const auto name = field<std::string>(object, name_key);
  if (name.empty()) {
    return field<unsigned>(object, number_key, EPERM);
  }
  for (int number = 1; number <= EHWPOISON; ++number) {
    const char* known = ::strerrorname_np(number);
    if (name == std::to_string(number) || (known != nullptr && name == known)) {
      return number;
    }
  }
  refuse("errno", name);
}

unsigned parse_flags(const Words& names) {
  unsigned flags = 0;
  for (const std::string& name : names) {
    flags |= look_up(seccomp_flags, name, "flag");
  }
  // The kernel refuses this one for a filter without an agent, and a sandbox has none.
  return flags & ~unsigned{SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV};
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
      .action = parse_action(json.at("action"), parse_errno(json, "errno", "errnoRet"))};
  for (const Json& condition : field<Json>(json, "args")) {
    rule.conditions.push_back(parse_condition(condition));
  }
  return rule;
}

void check_keys(const Json& object, std::string_view place, const Words& known) {
  if (!object.is_object()) {
    fail(ErrorCode::invalid_argument, "{} must be an object", place);
  }
  for (const auto& item : object.items()) {
    const auto meant = std::ranges::find(known, to_lower(item.key()), to_lower);
    if (meant != known.end() && *meant != item.key()) {
      fail(ErrorCode::invalid_argument, "write {} as '{}'", quote(item.key()), *meant);
    }
    if (meant == known.end()) {
      fail(ErrorCode::invalid_argument, "{} has the unknown key {}; its keys are {}", place,
           quote(item.key()), join(known, ", "));
    }
  }
}

void check_each(const Json& object, const char* key, std::string_view prefix,
                const std::function<void(const Json&, const std::string& place)>& check_one) {
  const auto list = field<Json>(object, key, Json::array());
  if (!list.is_array()) {
    fail(ErrorCode::invalid_argument, "{}{} must be a list", prefix, key);
  }
  for (std::size_t index = 0; index < list.size(); ++index) {
    check_one(list[index], fmt::format("{}{}[{}]", prefix, key, index));
  }
}

void check_rule(const Json& rule, const std::string& place) {
  check_keys(
      rule, place,
      {"names", "name", "action", "errnoRet", "errno", "args", "includes", "excludes", "comment"});
  check_each(rule, "args", place + ".", [](const Json& condition, const std::string& where) {
    check_keys(condition, where, {"index", "value", "valueTwo", "op"});
  });
  for (const char* key : {"includes", "excludes"}) {
    const auto filter = field<Json>(rule, key, Json::object());
    check_keys(filter, fmt::format("{}.{}", place, key), {"caps", "arches", "minKernel"});
    for (const std::string& name : field<Words>(filter, "caps")) {
      // Any other spelling would never match.
      if (const Words proper = capability_names(parse_capability(name)); proper != Words{name}) {
        fail(ErrorCode::invalid_argument, "write {} as '{}'", quote(name), proper.at(0));
      }
    }
  }
}

/// The parser would keep only the last value of a key that is repeated.
Json parse_without_repeats(std::string_view json) {
  std::vector<std::set<std::string>> open_objects;
  const auto note_event = [&](int depth, Json::parse_event_t event, const Json& value) {
    constexpr int deepest = 16;
    if (depth > deepest) {
      fail(ErrorCode::invalid_argument, "it is nested too deeply for a seccomp profile");
    }
    if (event == Json::parse_event_t::object_start) {
      open_objects.emplace_back();
    } else if (event == Json::parse_event_t::object_end) {
      open_objects.pop_back();
    } else if (event == Json::parse_event_t::key &&
               !open_objects.back().insert(value.get<std::string>()).second) {
      fail(ErrorCode::invalid_argument, "the key {} is repeated", quote(value.get<std::string>()));
    }
    // The library searches an object's parent each time that it keeps one, so none is kept.
    return event != Json::parse_event_t::object_end;
  };
  [[maybe_unused]] const Json skeleton = parse_json(json, note_event);
  return parse_json(json);
}

auto explaining_json_errors(const auto& work) {
  try {
    return work();
  } catch (const Json::exception& error) {
    // What comes before the first space is the library's number for the error.
    fail(ErrorCode::invalid_argument, "it is not a seccomp profile: {}",
         printable(cut(error.what(), ' ').after.value_or("")));
  }
}

/// Docker would take the two ends of a range as alternatives, and so allow every value.
void add_rule(std::vector<spec::SeccompRule>& rules, spec::SeccompRule rule) {
  const auto is_equality = [](const spec::SeccompCondition& condition) {
    return condition.op == spec::SeccompCondition::Operator::equal;
  };
  if (denies_unlisted_calls(rule.action) || std::ranges::all_of(rule.conditions, is_equality)) {
    add_as_runc_does(rules, std::move(rule));
  } else {
    rules.push_back(std::move(rule));
  }
}

}  // namespace

void check_seccomp_profile(std::string_view json, Capabilities capabilities) {
  explaining_json_errors([&] {
    const Json document = parse_without_repeats(json);
    check_keys(document, "the profile",
               {"defaultAction", "defaultErrnoRet", "defaultErrno", "syscalls", "architectures",
                "archMap", "flags", "listenerPath", "listenerMetadata"});
    check_each(document, "archMap", "", [](const Json& entry, const std::string& place) {
      check_keys(entry, place, {"architecture", "subArchitectures"});
    });
    check_each(document, "syscalls", "", check_rule);
  });
  (void)parse_seccomp_profile(json, capabilities);
}

spec::SeccompProfile parse_seccomp_profile(std::string_view json, Capabilities capabilities) {
  const Words names = capability_names(capabilities);
  return explaining_json_errors([&] {
    const Json document = parse_json(json);
    spec::SeccompProfile profile{
        .default_action = parse_action(document.at("defaultAction"),
                                       parse_errno(document, "defaultErrno", "defaultErrnoRet")),
        .flags = parse_flags(field<Words>(document, "flags"))};
    profile.hides_newer_calls = denies_unlisted_calls(profile.default_action);
    for (const Json& rule : field<Json>(document, "syscalls")) {
      if (applies(rule, names)) {
        add_rule(profile.rules, parse_rule(rule));
      }
    }
    rank_as_libseccomp_does(profile);
    return profile;
  });
}

}  // namespace hutch::security
