#include <linux/sched.h>

#include <algorithm>
#include <climits>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/oci/config/sections.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/spec/kernel_names.hpp"

namespace hutch::oci {
namespace {

constexpr auto policies = std::to_array<Named<std::uint32_t>>({
    {"SCHED_BATCH", SCHED_BATCH},
    {"SCHED_DEADLINE", SCHED_DEADLINE},
    {"SCHED_FIFO", SCHED_FIFO},
    {"SCHED_IDLE", SCHED_IDLE},
    {"SCHED_ISO", SCHED_ISO},
    {"SCHED_OTHER", SCHED_OTHER},
    {"SCHED_RR", SCHED_RR},
});

constexpr auto scheduler_flags = std::to_array<Named<std::uint64_t>>({
    {"SCHED_FLAG_DL_OVERRUN", SCHED_FLAG_DL_OVERRUN},
    {"SCHED_FLAG_KEEP_PARAMS", SCHED_FLAG_KEEP_PARAMS},
    {"SCHED_FLAG_KEEP_POLICY", SCHED_FLAG_KEEP_POLICY},
    {"SCHED_FLAG_RECLAIM", SCHED_FLAG_RECLAIM},
    {"SCHED_FLAG_RESET_ON_FORK", SCHED_FLAG_RESET_ON_FORK},
    {"SCHED_FLAG_UTIL_CLAMP_MAX", SCHED_FLAG_UTIL_CLAMP_MAX},
    {"SCHED_FLAG_UTIL_CLAMP_MIN", SCHED_FLAG_UTIL_CLAMP_MIN},
});

constexpr auto io_classes = std::to_array<Named<int>>(
    {{"IOPRIO_CLASS_RT", 1}, {"IOPRIO_CLASS_BE", 2}, {"IOPRIO_CLASS_IDLE", 3}});
constexpr int io_class_shift = 13;

/// The largest id is refused, because to the kernel it means "unchanged".
uid_t read_id(const Field& field) {
  return field.number<uid_t>(0, UINT32_MAX - 1);
}

std::vector<spec::ResourceLimit> read_limits(const Field& field) {
  std::vector<spec::ResourceLimit> limits;
  for (const Field& item : field.items()) {
    spec::ResourceLimit limit{item["type"].one_of(spec::resource_limit_names), item["type"].text(),
                              item["soft"].required().number<std::uint64_t>(),
                              item["hard"].required().number<std::uint64_t>()};
    if (std::ranges::count(limits, limit.resource, &spec::ResourceLimit::resource) > 0) {
      item["type"].refuse(limit.name + " is listed twice");
    }
    if (limit.soft > limit.hard) {
      item["soft"].refuse("it is above the hard limit");
    }
    limits.push_back(std::move(limit));
  }
  return limits;
}

spec::Scheduler read_scheduler(const Field& field) {
  spec::Scheduler scheduler{.policy = field["policy"].one_of(policies),
                            .nice = field["nice"].number<std::int32_t>(-20, 19),
                            .priority = field["priority"].number<std::uint32_t>(0, 99),
                            .runtime = field["runtime"].number<std::uint64_t>(),
                            .deadline = field["deadline"].number<std::uint64_t>(),
                            .period = field["period"].number<std::uint64_t>()};
  for (const Field& flag : field["flags"].items()) {
    scheduler.flags |= flag.one_of(scheduler_flags);
  }
  return scheduler;
}

spec::Attributes read_attributes(const Field& process) {
  const Field user = process["user"];
  spec::Attributes attributes{.uid = read_id(user ? user["uid"].required() : user),
                              .gid = read_id(user["gid"]),
                              .limits = read_limits(process["rlimits"])};
  for (const Field& group : user["additionalGids"].items()) {
    attributes.groups.push_back(read_id(group));
  }
  if (const Field mask = user["umask"]) {
    attributes.umask = mask.number<mode_t>(0, 0777);
  }
  if (const Field score = process["oomScoreAdj"]) {
    attributes.oom_score_adjustment = score.number<int>(-1000, 1000);
  }
  if (const Field scheduler = process["scheduler"]) {
    attributes.scheduler = read_scheduler(scheduler);
  }
  if (const Field io = process["ioPriority"]) {
    attributes.io_priority =
        io["class"].one_of(io_classes) << io_class_shift | io["priority"].number<int>(0, 7);
  }
  return attributes;
}

spec::Capabilities read_capability_set(const Field& field, std::vector<std::string>& warnings) {
  spec::Capabilities set = 0;
  for (const std::string& name : field.texts()) {
    try {
      set |= security::parse_capability(name);
    } catch (const Error&) {
      warnings.push_back(fmt::format("{}: this kernel has no {}", field.path(), quote(name)));
    }
  }
  return set;
}

void read_security(const Field& process, Config& config) {
  spec::Security& security = config.spec.security;
  // A process for `exec` that says nothing of these has the container's.
  if (const Field sets = process["capabilities"]) {
    const auto read = [&](const char* name) {
      return read_capability_set(sets[name], config.warnings);
    };
    security.capabilities = read("bounding");
    security.sets = {read("effective"), read("permitted"), read("inheritable"), read("ambient")};
  }
  // A process for `exec` cannot turn this off.
  security.no_new_privileges = security.no_new_privileges || process["noNewPrivileges"].flag();
  if (std::string profile = process["apparmorProfile"].text(); !profile.empty()) {
    security.labels.apparmor = std::move(profile);
  }
  if (std::string label = process["selinuxLabel"].text(); !label.empty()) {
    security.labels.selinux = std::move(label);
  }
}

}  // namespace

BitMask read_bit_mask(const Field& field, std::string_view items) {
  constexpr unsigned per_word = sizeof(BitMask::value_type) * CHAR_BIT;
  const std::string text = field.text();
  BitMask mask;
  if (text.empty()) {
    return mask;
  }
  for (const std::string_view range : split(text, ',')) {
    const Cut ends = cut(trim(range), '-');
    const auto first = parse_integer<unsigned>(ends.before);
    const auto last = parse_integer<unsigned>(ends.after.value_or(ends.before));
    if (!first || !last || *first > *last || *last >= most_processors) {
      field.refuse(fmt::format("{} is not a list of {}, as in 0-3,7", quote(text), items));
    }
    mask.resize(std::max<std::size_t>(mask.size(), *last / per_word + 1));
    for (unsigned bit = *first; bit <= *last; ++bit) {
      mask[bit / per_word] |= 1UL << (bit % per_word);
    }
  }
  return mask;
}

void drop_replaced_variables(std::vector<std::string>& environment) {
  std::set<std::string_view> names;
  std::vector<std::string> kept;
  std::ranges::reverse(environment);
  for (const std::string& entry : environment) {
    if (names.insert(cut(entry, '=').before).second) {
      kept.push_back(entry);
    }
  }
  environment.assign(kept.rbegin(), kept.rend());
}

void read_process(const Field& process, Config& config) {
  spec::Process& parsed = config.spec.process;
  const spec::Attributes inherited = parsed.attributes;
  parsed = {.args = process["args"].texts(),
            .env = process["env"].texts(),
            .cwd = process ? process["cwd"].absolute_path() : "/",
            .attributes = read_attributes(process)};
  parsed.attributes.personality = inherited.personality;
  parsed.attributes.memory_policy = inherited.memory_policy;
  parsed.attributes.keeps_groups = inherited.keeps_groups;
  if (!process["user"]) {
    parsed.attributes.uid = inherited.uid;
    parsed.attributes.gid = inherited.gid;
    parsed.attributes.groups = inherited.groups;
  }
  if (process && parsed.args.empty()) {
    process["args"].refuse("it must name a program");
  }
  for (std::size_t index = 0; index < parsed.env.size(); ++index) {
    if (const Cut variable = cut(parsed.env[index], '=');
        variable.before.empty() || !variable.after) {
      process["env"].items()[index].refuse("expected NAME=VALUE");
    }
  }
  drop_replaced_variables(parsed.env);
  if (process["terminal"].flag()) {
    const Field size = process["consoleSize"];
    parsed.terminal = {size["height"].number<std::uint16_t>(),
                       size["width"].number<std::uint16_t>()};
  }
  if (const Field affinity = process["execCPUAffinity"]) {
    config.initial_cpus = read_bit_mask(affinity["initial"], "processors");
    config.final_cpus = read_bit_mask(affinity["final"], "processors");
  }
  read_security(process, config);
}

}  // namespace hutch::oci
