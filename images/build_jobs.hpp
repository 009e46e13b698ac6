#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "images/build_worker.hpp"

// What a build asks of its worker, apart from the requests that copy files.
namespace hutch::images {

/// Comes with the channel on which the requests below arrive. It lasts until that closes.
struct BuildJob {
  static constexpr std::string_view name = "build";
  std::optional<std::int64_t> epoch;
};

/// Answered by `LayerPaths`, which hold until the next `PublishSteps`.
struct LocateLayers {
  static constexpr std::string_view name = "locate-layers";
  Layers layers;
};

struct LayerPaths {
  static constexpr std::string_view name = "layer-paths";
  /// As in `Image`.
  std::vector<std::string> paths;
  bool user_attributes = false;
};

/// Takes the upper directory away from a sandbox that has stopped. Answered by `LayerAdded`.
struct AdoptUpper {
  static constexpr std::string_view name = "adopt-upper";
  Layers below;
  /// These three are as in `CommitJob`.
  std::string upper;
  std::vector<std::string> mount_points;
  std::vector<std::string> left_out;
};

/// Makes the new layers visible to others, and lets them survive a power cut. Answered by `Done`.
struct PublishSteps {
  static constexpr std::string_view name = "publish-steps";
  /// Unless this is empty, the image that has this config is published too.
  std::string config;
  std::vector<std::string> names;
  /// See `Image::trusted`.
  bool trusted = false;
};

/// Rootless, only the worker can give a file to another user.
struct Ownership {
  std::uint32_t mode = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

/// Comes with the file to give it to. Answered by `Done`.
struct SetOwnership {
  static constexpr std::string_view name = "set-ownership";
  Ownership ownership;
};

/// Answered by `MountSource`. The file goes with the worker, even if the build is killed.
struct WriteMountFile {
  static constexpr std::string_view name = "write-mount-file";
  std::string content;
  Ownership ownership;
};

/// Answered by `MountSource`. Does nothing if `path` exists.
struct CreateCacheMount {
  static constexpr std::string_view name = "create-cache-mount";
  std::string path;
  /// A directory to move there, in place of an empty one.
  std::string seed;
  Ownership ownership;
};

struct MountSource {
  static constexpr std::string_view name = "mount-source";
  std::string path;
};

}  // namespace hutch::images
