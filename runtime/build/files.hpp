#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/store_directory.hpp"
#include "hutch/build.hpp"
#include "images/build/requests.hpp"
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

/// A private copy of what `RUN --mount=type=bind` shows, which is deleted with this.
struct BoundFiles {
  /// A directory or a file on the host. Its owners are those that a layer would have.
  std::string path;
  /// As `BuildFiles::digest_of_bind` gives it, but of the bytes that were copied.
  images::Digest digest;
  std::unique_ptr<images::Scratch> scratch;
};

/// Everything that moves files in one build. Threads may share it, each with its own worker, which
/// must know the layers that a call names.
class BuildFiles {
 public:
  /// Opens the context, and reads the Dockerfile. Only a context that is a stream needs the worker.
  /// `epoch` is SOURCE_DATE_EPOCH, which the times in an output do not exceed.
  BuildFiles(const DockerfileBuild& build, const StoreDirectory& store, images::BuildWorker& worker,
             std::optional<std::int64_t> epoch);

  [[nodiscard]] const DockerfileText& dockerfile() const { return dockerfile_; }

  /// Describes the names, modes, links and bytes that `copy` would read. With the instruction and
  /// the layers below, that is the step's cache key. If nothing has changed since an earlier build,
  /// this reads no file and needs no worker.
  [[nodiscard]] images::Digest digest_of(images::BuildWorker& worker, const images::Copy& copy);
  /// Adds a layer. Its digest is of the bytes that went in, so the step must be cached by that.
  [[nodiscard]] images::Copied copy(images::BuildWorker& worker, const images::Copy& copy,
                                    const images::Layers& below);

  /// For WORKDIR: adds a layer that has the directory `path`, unless `below` has it. `user`, which
  /// may be empty, owns what is created.
  [[nodiscard]] static std::optional<images::Digest> make_directory(images::BuildWorker& worker,
                                                                    const std::string& path,
                                                                    const std::string& user,
                                                                    const images::Layers& below);

  /// These two take the mount's `source`, in the layers `from` or else in the context.
  [[nodiscard]] images::Digest digest_of_bind(images::BuildWorker& worker,
                                              const std::optional<images::Layers>& from,
                                              const std::string& source);
  [[nodiscard]] BoundFiles bind(images::BuildWorker& worker,
                                const std::optional<images::Layers>& from,
                                const std::string& source);

  void write_output(images::BuildWorker& worker, const images::Layers& layers,
                    const BuildOutput& output) const;

 private:
  images::Catalog catalog_;
  std::optional<std::int64_t> epoch_;
  images::Origin context_;
  DockerfileText dockerfile_;
  std::mutex scratch_mutex_;
  std::optional<images::Scratch> scratch_;
};

}  // namespace hutch::build
