#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/spec/spec.hpp"

namespace hutch::security {

using spec::Capabilities;

constexpr Capabilities capability(int number) {
  return Capabilities{1} << number;
}

/// Docker's defaults, without MKNOD.
Capabilities default_capabilities();
/// Every one that the kernel knows.
Capabilities all_capabilities();
/// Those that a process on the host could pass on: our bounding set.
Capabilities obtainable_capabilities();

/// "NET_ADMIN" or "CAP_NET_ADMIN", in either case.
Capabilities parse_capability(std::string_view name);
/// As in "CAP_CHOWN".
std::vector<std::string> capability_names(Capabilities set);

/// Applies --cap-add and --cap-drop as Docker does: a name wins over "ALL", and adding a name wins
/// over dropping it. Adding "ALL" gives `all`.
Capabilities adjust_capabilities(Capabilities base, Capabilities all,
                                 std::span<const std::string> add,
                                 std::span<const std::string> drop);

/// No program that this process runs can ever gain another capability.
void limit_bounding_set(Capabilities kept);
void set_capabilities(const spec::CapabilitySets& wanted);

}  // namespace hutch::security
