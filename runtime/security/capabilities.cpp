#include "runtime/security/capabilities.hpp"

#include <sys/capability.h>
#include <sys/prctl.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::security {
namespace {

template <class T>
using CapPointer = std::unique_ptr<T, int (*)(void*)>;

std::vector<cap_value_t> numbers_in(Capabilities set) {
  std::vector<cap_value_t> numbers;
  for (cap_value_t number = 0; number < ::cap_max_bits(); ++number) {
    if ((set & capability(number)) != 0) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

/// The names, indexed by number. cap_from_name(3) is not used, because it accepts trailing text.
const std::vector<std::string>& all_names() {
  static const auto& names = *new std::vector<std::string>([] {
    std::vector<std::string> known;
    for (const cap_value_t number : numbers_in(all_capabilities())) {
      const CapPointer<char> name(::cap_to_name(number), ::cap_free);
      known.push_back(name ? to_upper(name.get()) : std::to_string(number));
    }
    return known;
  }());
  return names;
}

bool is_all(const std::string& name) {
  return to_upper(name) == "ALL";
}

Capabilities named_in(std::span<const std::string> names) {
  Capabilities set = 0;
  for (const std::string& name : names) {
    set |= is_all(name) ? 0 : parse_capability(name);
  }
  return set;
}

}  // namespace

Capabilities default_capabilities() {
  Capabilities set = 0;
  for (const int number : {CAP_AUDIT_WRITE, CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID,
                           CAP_KILL, CAP_NET_BIND_SERVICE, CAP_NET_RAW, CAP_SETFCAP, CAP_SETGID,
                           CAP_SETPCAP, CAP_SETUID, CAP_SYS_CHROOT}) {
    set |= capability(number);
  }
  return set;
}

Capabilities all_capabilities() {
  return capability(::cap_max_bits()) - 1;
}

Capabilities obtainable_capabilities() {
  Capabilities set = 0;
  for (const cap_value_t number : numbers_in(all_capabilities())) {
    set |= ::cap_get_bound(number) == 1 ? capability(number) : 0;
  }
  return set;
}

Capabilities parse_capability(std::string_view name) {
  std::string full = to_upper(name);
  if (!full.starts_with("CAP_")) {
    full.insert(0, "CAP_");
  }
  if (const auto found = std::ranges::find(all_names(), full); found != all_names().end()) {
    return capability(static_cast<int>(found - all_names().begin()));
  }
  fail(ErrorCode::invalid_argument, "unknown capability {}; see capabilities(7)", quote(name));
}

std::vector<std::string> capability_names(Capabilities set) {
  std::vector<std::string> names;
  std::ranges::transform(numbers_in(set), std::back_inserter(names),
                         [](cap_value_t number) { return all_names().at(number); });
  return names;
}

Capabilities adjust_capabilities(Capabilities base, Capabilities all,
                                 std::span<const std::string> add,
                                 std::span<const std::string> drop) {
  const Capabilities added = named_in(add);
  const Capabilities dropped = named_in(drop);
  if (std::ranges::any_of(add, is_all)) {
    base = all;
  } else if (std::ranges::any_of(drop, is_all)) {
    base = 0;
  }
  return (base & ~dropped) | added;
}

void limit_bounding_set(Capabilities kept) {
  for (const cap_value_t number : numbers_in(~kept)) {
    check(::cap_drop_bound(number), "drop capability {}", number);
  }
}

void set_capabilities(const spec::CapabilitySets& wanted) {
  const CapPointer<std::remove_pointer_t<cap_t>> sets(::cap_init(), ::cap_free);
  for (const auto& [set, members] :
       {std::pair(CAP_EFFECTIVE, wanted.effective), std::pair(CAP_PERMITTED, wanted.permitted),
        std::pair(CAP_INHERITABLE, wanted.inheritable)}) {
    for (const cap_value_t number : numbers_in(members)) {
      ::cap_set_flag(sets.get(), set, 1, &number, CAP_SET);
    }
  }
  check(::cap_set_proc(sets.get()), "set the capabilities");
  check(::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0), "empty the ambient set");
  for (const cap_value_t number : numbers_in(wanted.ambient)) {
    check(::cap_set_ambient(number, CAP_SET), "make capability {} ambient", number);
  }
}

}  // namespace hutch::security
