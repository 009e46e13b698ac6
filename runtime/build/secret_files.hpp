#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "images/build_jobs.hpp"
#include "images/catalog.hpp"
#include "images/scratch.hpp"

namespace hutch::build {

/// The files of one step's secrets. They are in memory if the host has a place for them there, and
/// otherwise in the store. They stay empty while they have a name, so a kill leaves no secret.
class SecretFiles {
 public:
  explicit SecretFiles(const images::Catalog& catalog) : catalog_(catalog) {}

  /// Returns the path to mount. `content` must outlive this object.
  std::string add(images::BuildWorker& worker, std::string_view content,
                  const images::Ownership& ownership);
  /// Call this once the files are mounted. It takes their names, so they go with the sandbox.
  void fill();

 private:
  struct EmptyFile {
    Fd file;
    std::string_view content;
  };

  const images::Catalog& catalog_;
  std::optional<images::Scratch> directory_;
  std::vector<EmptyFile> files_;
};

}  // namespace hutch::build
