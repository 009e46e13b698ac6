#include "images/platform.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

struct Alias {
  std::string_view name;
  std::string_view architecture;
  std::string_view variant;
};

constexpr std::array aliases = {Alias{"x86_64", "amd64", ""}, Alias{"aarch64", "arm64", ""},
                                Alias{"i386", "386", ""},     Alias{"i686", "386", ""},
                                Alias{"arm", "arm", "v7"},    Alias{"armhf", "arm", "v7"},
                                Alias{"armv6l", "arm", "v6"}, Alias{"armv7l", "arm", "v7"},
                                Alias{"armv8l", "arm", "v8"}, Alias{"loongarch64", "loong64", ""}};

std::optional<unsigned char> level_of(std::string_view variant) {
  if (variant.empty()) {
    return 0;
  }
  return variant.starts_with('v') ? parse_integer<unsigned char>(variant.substr(1)) : std::nullopt;
}

}  // namespace

Platform Platform::normalized(std::string_view os, std::string_view architecture,
                              std::string_view variant) {
  Platform platform{to_lower(os), to_lower(architecture), to_lower(variant)};
  if (const auto* alias = std::ranges::find(aliases, platform.architecture, &Alias::name);
      alias != aliases.end()) {
    platform.architecture = alias->architecture;
    if (platform.variant.empty()) {
      platform.variant = alias->variant;
    }
  }
  if ((platform.architecture == "arm64" && platform.variant == "v8") ||
      (platform.architecture == "amd64" && platform.variant == "v1")) {
    platform.variant.clear();
  }
  return platform;
}

Platform Platform::parse(std::string_view text) {
  if (text.empty()) {
    return host();
  }
  const std::vector<std::string_view> parts = split(text, '/');
  if (parts.size() > 3 || std::ranges::find(parts, "") != parts.end() || printable(text) != text) {
    fail(ErrorCode::invalid_argument,
         "{} is not a platform; expected OS/ARCHITECTURE[/VARIANT], as in linux/arm64",
         quote(text));
  }
  if (parts.size() == 1) {
    return text == "linux" ? host() : normalized("linux", text, "");
  }
  return normalized(parts[0], parts[1], parts.size() == 3 ? parts[2] : "");
}

Platform Platform::host() {
  utsname system{};
  check(::uname(&system), "find the host's architecture");
  return normalized("linux", system.machine, "");
}

std::string Platform::text() const {
  return os + "/" + architecture + (variant.empty() ? "" : "/" + variant);
}

std::optional<int> Platform::distance_to(const Platform& offered) const {
  if (os != offered.os || architecture != offered.architecture) {
    return std::nullopt;
  }
  if (variant == offered.variant) {
    return 0;
  }
  const auto ours = level_of(variant);
  const auto theirs = level_of(offered.variant);
  return ours && theirs && *theirs < *ours ? std::optional(*ours - *theirs) : std::nullopt;
}

}  // namespace hutch::images
