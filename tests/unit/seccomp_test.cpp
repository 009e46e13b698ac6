#include <linux/audit.h>
#include <linux/net.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <random>
#include <span>

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "runtime/security/seccomp_profile.hpp"

// Compiles each profile with our compiler and with libseccomp, and runs both BPF programs on the
// same calls. The tests named "ByDesign" have the cases in which the two are meant to differ.
namespace hutch::security {
namespace {

using spec::SeccompAction;
using spec::SeccompCondition;
using spec::SeccompProfile;
using spec::SeccompRule;
using Operator = SeccompCondition::Operator;
using Random = std::mt19937_64;
using Reference = std::function<SeccompAction(const seccomp_data&)>;

constexpr SeccompAction not_implemented = SCMP_ACT_ERRNO(ENOSYS);
constexpr SeccompAction not_permitted = SCMP_ACT_ERRNO(EPERM);
/// No profile here has this action, so as a default it shows that no rule matched.
constexpr SeccompAction no_match = SCMP_ACT_TRACE(999);

#if defined(__x86_64__)
constexpr std::array architectures = {"x86_64", "x86", "x32"};
#else
constexpr std::array architectures = {"aarch64", "arm"};
#endif

/// Interprets the part of classic BPF that the two compilers use.
SeccompAction run(const SeccompFilter& program, const seccomp_data& call) {
  std::array<std::uint32_t, sizeof call / 4> words{};
  std::memcpy(words.data(), &call, sizeof call);
  std::uint32_t accumulator = 0;
  for (std::size_t next = 0;;) {
    const auto [code, if_true, if_false, operand] = program.at(next++);
    switch (code) {
      case BPF_LD | BPF_W | BPF_ABS:
        accumulator = words.at(operand / 4);
        break;
      case BPF_ALU | BPF_AND:
        accumulator &= operand;
        break;
      case BPF_JMP | BPF_JA:
        next += operand;
        break;
      case BPF_JMP | BPF_JEQ:
        next += accumulator == operand ? if_true : if_false;
        break;
      case BPF_JMP | BPF_JGT:
        next += accumulator > operand ? if_true : if_false;
        break;
      case BPF_JMP | BPF_JGE:
        next += accumulator >= operand ? if_true : if_false;
        break;
      case BPF_RET:
        return operand;
      default:
        fail(ErrorCode::unsupported, "the BPF instruction {:#x} is unknown", code);
    }
  }
}

scmp_arg_cmp to_libseccomp(const SeccompCondition& condition) {
  static const std::map<Operator, scmp_compare> operators = {
      {Operator::not_equal, SCMP_CMP_NE},
      {Operator::less, SCMP_CMP_LT},
      {Operator::at_most, SCMP_CMP_LE},
      {Operator::equal, SCMP_CMP_EQ},
      {Operator::at_least, SCMP_CMP_GE},
      {Operator::greater, SCMP_CMP_GT},
      {Operator::masked_equal, SCMP_CMP_MASKED_EQ}};
  return {condition.argument, operators.at(condition.op), condition.value, condition.masked_value};
}

/// Adds the rules in order, and skips those that repeat the default action, as runc does.
SeccompFilter compile_with_libseccomp(const SeccompProfile& profile) {
  const std::unique_ptr<void, void (*)(void*)> context(::seccomp_init(profile.default_action),
                                                       ::seccomp_release);
  EXPECT_EQ(::seccomp_attr_set(context.get(), SCMP_FLTATR_ACT_BADARCH, not_implemented), 0);
  for (const std::string& name : profile.extra_architectures) {
    EXPECT_EQ(::seccomp_arch_add(context.get(), ::seccomp_arch_resolve_name(name.c_str())), 0);
  }
  for (const SeccompRule& rule : profile.rules) {
    std::vector<scmp_arg_cmp> conditions;
    std::ranges::transform(rule.conditions, std::back_inserter(conditions), to_libseccomp);
    for (const std::string& name : rule.calls) {
      const int number = ::seccomp_syscall_resolve_name(name.c_str());
      if (number != __NR_SCMP_ERROR && rule.action != profile.default_action) {
        const auto count = static_cast<unsigned>(conditions.size());
        EXPECT_EQ(
            ::seccomp_rule_add_array(context.get(), rule.action, number, count, conditions.data()),
            0)
            << name;
      }
    }
  }
  const Fd file(check(::memfd_create("filter", MFD_CLOEXEC), "create a file"));
  EXPECT_EQ(::seccomp_export_bpf(context.get(), file.get()), 0);
  const std::string bytes = read_file(current_directory, proc_path(file));
  SeccompFilter program(bytes.size() / sizeof(sock_filter));
  std::memcpy(program.data(), bytes.data(), bytes.size());
  return program;
}

/// In a SeccompProfile the first rule that matches decides, and libseccomp has no such order. So
/// it compiles one program of every call's first rule, one of every call's second rule, and so on.
/// The first of those programs that matches decides.
Reference first_match_by_libseccomp(const SeccompProfile& profile) {
  std::vector<SeccompProfile> layers;
  std::map<std::string, std::size_t> rules_seen;
  for (const SeccompRule& rule : profile.rules) {
    for (const std::string& name : rule.calls) {
      const std::size_t layer = rules_seen[name]++;
      layers.resize(std::max(layers.size(), layer + 1),
                    {no_match, {}, profile.extra_architectures});
      layers[layer].rules.push_back({{name}, rule.action, rule.conditions});
    }
  }
  std::vector<SeccompFilter> programs;
  std::ranges::transform(layers, std::back_inserter(programs), compile_with_libseccomp);
  return [programs, otherwise = profile.default_action](const seccomp_data& call) {
    for (const SeccompFilter& program : programs) {
      if (const SeccompAction action = run(program, call); action != no_match) {
        return action;
      }
    }
    return otherwise;
  };
}

/// `number` counts from the architecture's first call.
seccomp_data make_call(std::string_view architecture, int number) {
  if (architecture == "x32") {
    return {.nr = number | 0x40000000, .arch = AUDIT_ARCH_X86_64};
  }
  return {.nr = number, .arch = ::seccomp_arch_resolve_name(std::string(architecture).c_str())};
}

/// The number is negative if the architecture has no such call, or multiplexes it.
seccomp_data make_call(const char* architecture, const std::string& name) {
  const std::uint32_t token = ::seccomp_arch_resolve_name(architecture);
  return make_call(architecture, ::seccomp_syscall_resolve_name_arch(token, name.c_str()));
}

template <class Items>
auto pick(Random& random, const Items& items) {
  return items[random() % items.size()];
}

/// Returns a value at the boundary of the condition, or one step or one bit away from it.
std::uint64_t value_near(Random& random, const SeccompCondition& condition) {
  constexpr std::uint64_t upper_one = std::uint64_t{1} << 32;
  const std::uint64_t boundary =
      condition.op == Operator::masked_equal
          ? (condition.masked_value & condition.value) | (random() & ~condition.value)
          : condition.value;
  return pick(random,
              std::array<std::uint64_t, 11>{
                  boundary, boundary, boundary, boundary - 1, boundary + 1, boundary - upper_one,
                  boundary + upper_one, boundary - upper_one + 1, boundary + upper_one - 1,
                  boundary ^ (std::uint64_t{1} << random() % 64), random()});
}

/// Returns every call number, and for each rule with conditions, calls near their boundaries.
std::vector<seccomp_data> calls_for(const SeccompProfile& profile, const char* architecture,
                                    Random& random) {
  constexpr int number_count = 600;
  constexpr int tries_per_rule = 60;
  // A small first argument names a call to x86's socketcall and ipc.
  constexpr unsigned multiplexed_count = 25;
  std::vector<seccomp_data> calls;
  calls.reserve(number_count);
  for (int number = 0; number < number_count; ++number) {
    calls.emplace_back(make_call(architecture, number));
  }
  for (const char* multiplexer : {"socketcall", "ipc"}) {
    for (unsigned which = 0; which < multiplexed_count; ++which) {
      calls.emplace_back(make_call(architecture, multiplexer)).args[0] = which;
    }
  }
  for (const SeccompRule& rule : profile.rules) {
    for (int tries = 0; !rule.conditions.empty() && tries < tries_per_rule; ++tries) {
      seccomp_data& call = calls.emplace_back(make_call(architecture, pick(random, rule.calls)));
      std::ranges::generate(call.args, std::ref(random));
      for (const SeccompCondition& condition : rule.conditions) {
        call.args[condition.argument] = value_near(random, condition);
      }
    }
  }
  std::erase_if(calls, [](const seccomp_data& call) { return call.nr < 0; });
  return calls;
}

testing::AssertionResult agrees(const SeccompProfile& profile, const Reference& reference,
                                Random& random) {
  const SeccompFilter ours = compile_filter(profile);
  for (const char* architecture : architectures) {
    for (const seccomp_data& call : calls_for(profile, architecture, random)) {
      if (run(ours, call) != reference(call)) {
        const auto& args = call.args;
        return testing::AssertionFailure() << fmt::format(
                   "{} call {:#x}({:#x}, {:#x}, {:#x}, {:#x}, {:#x}, {:#x}): ours gives {:#x}, and "
                   "libseccomp {:#x}",
                   architecture, call.nr, args[0], args[1], args[2], args[3], args[4], args[5],
                   run(ours, call), reference(call));
      }
    }
  }
  return testing::AssertionSuccess();
}

SeccompAction random_action(Random& random) {
  const auto error_number = static_cast<unsigned>(random() % 3);
  return pick(random, std::array<SeccompAction, 7>{SCMP_ACT_ALLOW, SCMP_ACT_ALLOW, SCMP_ACT_LOG,
                                                   SCMP_ACT_ERRNO(error_number), SCMP_ACT_TRAP,
                                                   SCMP_ACT_KILL_THREAD, SCMP_ACT_KILL_PROCESS});
}

/// Each half is often at an extreme, because BPF compares the halves one after the other.
std::uint64_t random_value(Random& random) {
  const auto half = [&] {
    return pick(random,
                std::array<std::uint64_t, 6>{0, 0, 1, 1U << 31, UINT32_MAX, random() >> 32});
  };
  const std::uint64_t upper = half();
  return upper << 32 | half();
}

/// libseccomp takes one condition for each argument at most.
std::vector<SeccompCondition> random_conditions(Random& random) {
  constexpr unsigned operator_count = 7;
  std::array<unsigned, 6> arguments = {0, 1, 2, 3, 4, 5};
  std::ranges::shuffle(arguments, random);
  std::vector<SeccompCondition> conditions;
  for (const unsigned argument : std::span(arguments).first(1 + random() % 3)) {
    conditions.push_back({argument, static_cast<Operator>(random() % operator_count),
                          random_value(random), random_value(random)});
  }
  return conditions;
}

bool is_multiplexed(const std::string& name) {
  return ::seccomp_syscall_resolve_name_arch(SCMP_ARCH_X86, name.c_str()) !=
         ::seccomp_syscall_resolve_name_rewrite(SCMP_ARCH_X86, name.c_str());
}

/// Returns up to `most` different names of native calls.
std::vector<std::string> random_names(Random& random, std::size_t most) {
  constexpr int number_count = 450;
  std::vector<std::string> names;
  for (int number = 0; number < number_count; ++number) {
    const std::unique_ptr<char, void (*)(void*)> name(
        ::seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number), ::free);
    if (name) {
      names.emplace_back(name.get());
    }
  }
  std::ranges::shuffle(names, random);
  names.resize(1 + random() % most);
  return names;
}

/// Each call gets up to three rules, of which `most_conditional` may have conditions.
SeccompProfile random_profile(Random& random, std::size_t most_calls, int most_conditional) {
  SeccompProfile profile{random_action(random)};
  std::ranges::copy_if(std::span(architectures).subspan(1),
                       std::back_inserter(profile.extra_architectures),
                       [&](const char* /*name*/) { return random() % 2 == 0; });
  const bool has_x32 = std::ranges::count(profile.extra_architectures, "x32") > 0;
  for (const std::string& name : random_names(random, most_calls)) {
    // libseccomp 2.5 can leave out the instruction that loads the call's number, if a profile has
    // a call that has no number of its own on x32 or x86.
    if ((has_x32 && make_call("x32", name).nr < 0) || name == "accept" || name == "semop" ||
        name == "semtimedop") {
      continue;
    }
    // libseccomp refuses a second rule for a multiplexed call, and conditions differ by design.
    if (is_multiplexed(name)) {
      profile.rules.push_back({{name}, random_action(random)});
      continue;
    }
    int conditional_left = most_conditional;
    for (auto rules_left = 1 + random() % 3; rules_left > 0; --rules_left) {
      SeccompRule& rule = profile.rules.emplace_back(SeccompRule{{name}, random_action(random)});
      if (random() % 2 == 0 && conditional_left-- > 0) {
        rule.conditions = random_conditions(random);
      }
    }
  }
  return profile;
}

TEST(SeccompCompiler, AgreesOnTheBuiltInProfiles) {
  Random random(1);
  for (const Capabilities held : {Capabilities{0}, default_capabilities(), all_capabilities()}) {
    for (const auto& profile : {default_seccomp_profile(held), browser_seccomp_profile(held)}) {
      EXPECT_TRUE(agrees(profile, first_match_by_libseccomp(profile), random)) << held;
    }
  }
}

TEST(SeccompCompiler, AgreesOnRandomOrderedRules) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    Random random(seed);
    // The large profiles need the long jumps.
    const SeccompProfile profile = random_profile(random, seed % 10 == 0 ? 100 : 12, 3);
    ASSERT_TRUE(agrees(profile, first_match_by_libseccomp(profile), random)) << "seed " << seed;
  }
}

// This is how a profile from a user or an engine is compiled. A call has one rule with conditions
// at most, because libseccomp does not define which of two overlapping ones wins.
TEST(SeccompCompiler, AgreesOnRandomProfilesOnceTheyAreRanked) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    Random random(seed);
    SeccompProfile profile = random_profile(random, seed % 10 == 0 ? 100 : 12, 1);
    // A mask that tests no bit, on any architecture, is a difference by design.
    for (SeccompRule& rule : profile.rules) {
      for (SeccompCondition& condition : rule.conditions) {
        condition.value |= condition.op == Operator::masked_equal ? 1 : 0;
      }
    }
    const SeccompFilter theirs = compile_with_libseccomp(profile);
    rank_as_libseccomp_does(profile);
    const auto reference = [&](const seccomp_data& call) { return run(theirs, call); };
    ASSERT_TRUE(agrees(profile, reference, random)) << "seed " << seed;
  }
}

/// Returns our verdict, and then libseccomp's.
std::pair<SeccompAction, SeccompAction> verdicts(SeccompProfile profile, const seccomp_data& call) {
  const SeccompAction theirs = run(compile_with_libseccomp(profile), call);
  rank_as_libseccomp_does(profile);
  return {run(compile_filter(profile), call), theirs};
}

TEST(SeccompCompiler, ByDesignTheStricterOfTwoOverlappingRulesWins) {
  const SeccompRule allows{{"close"}, SCMP_ACT_ALLOW, {{0, Operator::equal, 0}}};
  const SeccompRule traps{{"close"}, SCMP_ACT_TRAP, {{1, Operator::equal, 0}}};
  const seccomp_data call = make_call(architectures[0], "close");
  EXPECT_EQ(verdicts({not_permitted, {allows, traps}}, call).first, SCMP_ACT_TRAP);
  EXPECT_EQ(verdicts({not_permitted, {traps, allows}}, call).first, SCMP_ACT_TRAP);
}

// libseccomp drops such a condition, so its rule then outranks a later one without conditions.
TEST(SeccompCompiler, ByDesignAnEmptyMaskIsStillACondition) {
  const SeccompRule allows{{"close"}, SCMP_ACT_ALLOW, {{0, Operator::masked_equal, 0, 0}}};
  const SeccompRule traps{{"close"}, SCMP_ACT_TRAP};
  EXPECT_EQ(verdicts({not_permitted, {allows, traps}}, make_call(architectures[0], "close")),
            std::pair(SCMP_ACT_TRAP, SCMP_ACT_ALLOW));
}

TEST(SeccompCompiler, ByDesignNewerCallsCanGetEnosys) {
  const SeccompProfile profile{not_permitted, {{{"close"}, SCMP_ACT_ALLOW}}, {}, true};
  const int newest = make_call(architectures[0], "close").nr;
  EXPECT_EQ(verdicts(profile, make_call(architectures[0], newest - 1)),
            std::pair(not_permitted, not_permitted));
  EXPECT_EQ(verdicts(profile, make_call(architectures[0], newest + 1)),
            std::pair(not_implemented, not_permitted));
}

TEST(SeccompCompiler, ByDesignTheNumberMinusOneGetsEnosys) {
  EXPECT_EQ(verdicts({not_permitted}, make_call(architectures[0], -1)),
            std::pair(not_implemented, not_permitted));
}

#if defined(__x86_64__)
// socketcall has the arguments of socket(2) in memory. libseccomp drops a condition on the first,
// and tests the others against socketcall's own arguments.
TEST(SeccompCompiler, ByDesignAConditionNeverOpensAMultiplexedCall) {
  seccomp_data call = make_call("x86", "socketcall");
  call.args[0] = SYS_SOCKET;
  const SeccompRule allows{{"socket"}, SCMP_ACT_ALLOW, {{0, Operator::equal, 2}}};
  EXPECT_EQ(verdicts({not_permitted, {allows}, {"x86"}}, call),
            std::pair(not_permitted, SCMP_ACT_ALLOW));
  const SeccompRule denies{{"socket"}, not_permitted, {{2, Operator::equal, 9}}};
  EXPECT_EQ(verdicts({SCMP_ACT_ALLOW, {denies}, {"x86"}}, call),
            std::pair(not_permitted, SCMP_ACT_ALLOW));
}

// The kernel takes the upper half of ipc's first argument for a version, and still makes the call.
TEST(SeccompCompiler, ByDesignAVersionDoesNotHideAnIpcCall) {
  constexpr unsigned shmget = 23;
  seccomp_data call = make_call("x86", "ipc");
  call.args[0] = 1U << 16 | shmget;
  EXPECT_EQ(verdicts({SCMP_ACT_ALLOW, {{{"shmget"}, not_permitted}}, {"x86"}}, call),
            std::pair(not_permitted, SCMP_ACT_ALLOW));
}
#endif

}  // namespace
}  // namespace hutch::security
