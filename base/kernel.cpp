#include "base/kernel.hpp"

#include <sys/utsname.h>

#include "base/text.hpp"

namespace hutch {

KernelVersion parse_kernel_version(std::string_view release) {
  const auto [major, rest] = cut(release, '.');
  const std::string_view minor = rest.value_or("");
  return {parse_integer<int>(major).value_or(0),
          parse_integer<int>(minor.substr(0, minor.find_first_not_of("0123456789"))).value_or(0)};
}

KernelVersion running_kernel() {
  utsname host{};
  ::uname(&host);
  return parse_kernel_version(host.release);
}

}  // namespace hutch
