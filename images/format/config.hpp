#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "images/catalog.hpp"
#include "images/digest.hpp"
#include "images/image.hpp"
#include "images/platform.hpp"
#include "images/warnings.hpp"

// An image's config: the document whose digest is the image's id.
namespace hutch::images {

/// Fills all of the record but its size.
Record parse_config(std::string_view text);

/// Returns the config of an image with no layers.
std::string empty_config(const Platform& platform);

/// A layer that is put on an image, and what the image then runs.
struct Step {
  Digest diff_id;
  RunConfig config;
  std::string created_by;
  std::string author;
  std::string comment;
};

/// Keeps the fields that Hutch has no use for.
std::string extend_config(std::string_view base, const Step& step);

/// What a Dockerfile's stage takes over from its base.
struct BaseConfig {
  Platform platform;
  /// With its ONBUILD triggers.
  RunConfig config;
  std::string author;
};
BaseConfig parse_base_config(std::string_view text);

/// What a Dockerfile's stage makes of its base. Times are in nanoseconds since 1970, and one that
/// is missing is that of the base.
struct BuiltImage {
  struct Entry {
    std::string created_by;
    /// `std::nullopt` if the step added no layer.
    std::optional<Digest> diff_id;
    std::optional<std::int64_t> created;
  };

  /// Its ONBUILD triggers replace those of the base.
  RunConfig config;
  std::string author;
  std::vector<Entry> history{};
  std::optional<std::int64_t> created{};
};

/// Keeps the fields that Hutch has no use for. The result depends only on the arguments.
std::string built_config(std::string_view base, const BuiltImage& image);

// These check a pulled or loaded image before any of its layers is read.

/// `listed` is the number of layers in its manifest.
void require_layer_count(const Record& record, std::size_t listed);

/// If no platform was `asked` for, an image for another processor gets only a warning: the host may
/// emulate it.
void require_platform(const Record& record, const std::string& asked, Warnings& warnings);

}  // namespace hutch::images
