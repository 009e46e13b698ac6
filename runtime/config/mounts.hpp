#pragma once

#include <string>
#include <string_view>

#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// HOST:GUEST[:ro|:rw]. HOST is absolute, or starts with a dot.
spec::Mount parse_bind(std::string_view text);
/// GUEST[:OPTION,...]
spec::Mount parse_tmpfs(std::string_view text);

/// A device of the host that a sandbox may use.
struct DeviceGrant {
  std::string host_path;
  std::string guest_path;
  std::string access = "rwm";

  bool operator==(const DeviceGrant&) const = default;
};

/// HOST[:GUEST][:ACCESS]
DeviceGrant parse_device(std::string_view text);

/// Removes ".", "..", and repeated or trailing slashes. Throws unless `path` is absolute.
std::string normal_guest_path(std::string_view path);

}  // namespace hutch::sandbox
