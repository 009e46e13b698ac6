#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace hutch::images {

struct Metadata {
  /// The type and the permissions.
  mode_t mode = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  timespec modified{};
  /// Extended attributes.
  std::map<std::string, std::string> attributes;
};

/// Names are bytes, in no particular encoding.
struct TarEntry {
  std::string path;
  Metadata metadata;
  /// The path of the earlier entry that this is another name for.
  std::optional<std::string> hard_link;
  std::string symlink_target;
  std::uint64_t size = 0;
  dev_t device = 0;
};

}  // namespace hutch::images
