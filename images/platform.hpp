#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hutch::images {

/// What an image's programs run on, in OCI's terms.
struct Platform {
  std::string os;
  std::string architecture;
  /// Empty for the architecture's baseline, except on 32-bit ARM.
  std::string variant;

  /// Gives each platform one spelling. For example, "aarch64" and "arm64/v8" become "arm64".
  static Platform normalized(std::string_view os, std::string_view architecture,
                             std::string_view variant);
  /// Takes "[OS/]ARCHITECTURE" or "OS/ARCHITECTURE/VARIANT". An empty text means the host's.
  static Platform parse(std::string_view text);
  static Platform host();

  [[nodiscard]] std::string text() const;
  /// Returns how many variants older `offered` is, or `std::nullopt` if it would not run here.
  [[nodiscard]] std::optional<int> distance_to(const Platform& offered) const;
};

}  // namespace hutch::images
