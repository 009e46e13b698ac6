#pragma once

#include <memory>
#include <string>

#include "base/store_directory.hpp"
#include "hutch/build.hpp"
#include "images/build/sources.hpp"
#include "images/build_worker.hpp"
#include "images/catalog.hpp"
#include "images/scratch.hpp"

namespace hutch::build {

struct DockerfileText {
  /// What errors call it.
  std::string name;
  /// The bytes as they were saved.
  std::string text;
};

struct OpenContext {
  images::Origin origin;
  DockerfileText dockerfile;
  /// Holds the files of a context that came as a tar.
  std::unique_ptr<images::Scratch> unpacked{};
};

/// Reads the Dockerfile and the .dockerignore. Only a context that is a stream needs the worker.
OpenContext open_context(const DockerfileBuild& build, const StoreDirectory& store,
                         const images::Catalog& catalog, images::BuildWorker& worker);

/// Returns the absolute path of an open file or directory, which a worker can open again.
std::string path_for_worker(BorrowedFd file);

}  // namespace hutch::build
