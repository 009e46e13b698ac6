#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hutch/images.hpp"
#include "images/digest.hpp"
#include "images/image.hpp"

// What the store asks of its worker: `Setup`, then one job. The answer is `Done` or an error.
// Names in a job are canonical.
namespace hutch::images {

struct Setup {
  static constexpr std::string_view name = "setup";
  std::string store;
  std::vector<std::string> read_only_stores;
};

struct PullJob {
  static constexpr std::string_view name = "pull";
  std::string image_name;
  PullOptions options;
};

/// Comes with the directory or stream to read.
struct LoadJob {
  static constexpr std::string_view name = "load";
  /// The repository for a layout that has only tags. It may be an invalid name.
  std::string default_repository;
  LoadOptions options;
};

/// Comes with the stream to read.
struct ImportJob {
  static constexpr std::string_view name = "import";
  std::string image_name;
  std::string platform;
  RunConfig config;
  std::string comment;
};

struct CommitJob {
  static constexpr std::string_view name = "commit";
  /// May be empty.
  std::string image_name;
  Digest base;
  /// The sandbox's overlay upper directory. Nothing may write to it meanwhile.
  std::string upper;
  /// Absolute paths in the sandbox. The empty files and directories made for them are left out.
  std::vector<std::string> mount_points;
  RunConfig config;
  std::string author;
  std::string comment;
  /// Absolute paths in the sandbox, with no link among their parents. The layer holds none of them.
  std::vector<std::string> left_out;
};

/// Comes with an empty file, for the layer that the commit would add.
struct PackJob {
  static constexpr std::string_view name = "pack";
  CommitJob commit;
};

/// Comes with a layer to put on `base`, and then the stream to write all their files to.
struct FlattenJob {
  static constexpr std::string_view name = "flatten";
  Digest base;
};

struct NamedImage {
  Digest id;
  /// May be empty.
  std::string name;
};

/// Brings an image from a read-only store into the writable one, and names it.
struct CopyJob {
  static constexpr std::string_view name = "copy";
  NamedImage image;
};

/// Comes with the stream to write.
struct SaveJob {
  static constexpr std::string_view name = "save";
  std::vector<NamedImage> images;
};

/// Replaces the archives that format 1 kept of its layers.
struct ConvertJob {
  static constexpr std::string_view name = "convert";
};

struct Done {
  static constexpr std::string_view name = "done";
  /// What the job added to the store.
  std::vector<NamedImage> images;
  std::vector<std::string> warnings;
};

}  // namespace hutch::images
