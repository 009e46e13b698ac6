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
/// Returns every capability that the kernel knows.
Capabilities all_capabilities();
/// Returns our bounding set, which is all that we can grant outside a user namespace.
Capabilities obtainable_capabilities();

/// "NET_ADMIN" or "CAP_NET_ADMIN", in either case.
Capabilities parse_capability(std::string_view name);
/// Returns names such as "CAP_CHOWN".
std::vector<std::string> capability_names(Capabilities set);

/// Applies --cap-add and --cap-drop as Docker does: a name wins over "ALL", and adding a name wins
/// over dropping it. Adding "ALL" gives `all`.
Capabilities adjust_capabilities(Capabilities base, Capabilities all,
                                 std::span<const std::string> add,
                                 std::span<const std::string> drop);

/// Drops all others from the bounding set, so that no program that we run can gain them.
void limit_bounding_set(Capabilities kept);
void set_capabilities(const spec::CapabilitySets& wanted);

}  // namespace hutch::security
