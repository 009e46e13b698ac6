#pragma once

#include <string>
#include <string_view>

#include "base/store_directory.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch::workspace {

enum class ResourceKind { upload, skill, plugin };

/// Copies a resource into `directory`, where it atomically replaces any of the same name.
void import_resource(const StoreDirectory& store, ResourceKind kind, const Resource& resource,
                     BorrowedFd directory);

/// Opens a file or directory of the host that is to be copied into the store.
Fd open_source(const StoreDirectory& store, const std::string& path);

// `hutch-unzip` unpacks the zip on its stdin into this directory, and answers on its channel.
inline constexpr BorrowedFd unzip_directory{4};
struct Unzipped {
  static constexpr std::string_view name = "unzipped";
};

}  // namespace hutch::workspace
