#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "images/image.hpp"

// The built-in images, made from what the host has.
namespace hutch::images {

struct RecipeContext {
  /// An empty directory. The recipe leaves its result there, as `rootfs_tar`.
  BorrowedFd directory;
  /// If it is empty, the host's mirror is used.
  std::string package_mirror;
};

inline constexpr const char* rootfs_tar = "rootfs.tar";

// Each returns its image's config. The caller adds the default PATH.
RunConfig make_busybox(const RecipeContext& context);
RunConfig make_base(const RecipeContext& context);
RunConfig make_browser(const RecipeContext& context);

/// What a recipe adds to the smallest Debian 12, in this order.
struct DebianAdditions {
  struct File {
    std::string path;
    std::string_view content;
    mode_t mode = 0644;
  };

  std::vector<std::string> packages;
  std::vector<File> files;
  /// Runs under `sh -e`, outside the new root, whose path is "$1".
  std::string_view script;
};

/// Returns the value for `label::package_hosts`.
std::string bootstrap_debian(const RecipeContext& context, const DebianAdditions& additions);

}  // namespace hutch::images
