#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/store_directory.hpp"
#include "hutch/build.hpp"
#include "images/build/requests.hpp"
#include "images/build_worker.hpp"
#include "images/catalog.hpp"
#include "images/scratch.hpp"
#include "runtime/build/context.hpp"
#include "runtime/build/dockerfile/step.hpp"
#include "runtime/build/url_sources.hpp"

namespace hutch::build {

/// A private copy of what `RUN --mount=type=bind` shows, which is deleted with this.
struct BoundFiles {
  /// A directory or a file on the host. Its owners are those that a layer would have.
  std::string path;
  /// As `BuildFiles::digest_of_bind` gives it, but of the bytes that were copied.
  images::Digest digest;
  std::unique_ptr<images::Scratch> scratch;
};

/// Everything that moves files in one build. Threads may share it, each with its own worker, which
/// must know the layers that a call names. Without `from`, paths are in the context.
class BuildFiles {
 public:
  /// Opens the context, and reads the Dockerfile. Only a context that is a stream needs the worker.
  BuildFiles(const DockerfileBuild& build, const BuildOptions& options, const StoreDirectory& store,
             images::BuildWorker& worker);

  [[nodiscard]] const DockerfileText& dockerfile() const { return context_.dockerfile; }

  /// Describes the names, modes, links and bytes that `step` would read. With the step itself and
  /// the layers below, that is its cache key. If nothing has changed since an earlier build, this
  /// reads no file and needs no worker.
  [[nodiscard]] images::Digest digest_of(images::BuildWorker& worker, const dockerfile::Copy& step,
                                         const std::optional<images::Layers>& from);
  /// Adds a layer. Its digest is of the bytes that went in, so the step must be cached by that.
  [[nodiscard]] images::Copied copy(images::BuildWorker& worker, const dockerfile::Copy& step,
                                    const std::optional<images::Layers>& from,
                                    const images::Layers& below);

  /// For WORKDIR: adds a layer that has the directory `path`, unless `below` has it. `user`, which
  /// may be empty, owns what is created.
  [[nodiscard]] static std::optional<images::Digest> make_directory(images::BuildWorker& worker,
                                                                    const std::string& path,
                                                                    const std::string& user,
                                                                    const images::Layers& below);

  /// These two take the mount's `source`.
  [[nodiscard]] images::Digest digest_of_bind(images::BuildWorker& worker,
                                              const std::optional<images::Layers>& from,
                                              const std::string& source) const;
  [[nodiscard]] BoundFiles bind(images::BuildWorker& worker,
                                const std::optional<images::Layers>& from,
                                const std::string& source) const;

  /// `epoch` is SOURCE_DATE_EPOCH, which no time in the output exceeds.
  static void write_output(images::BuildWorker& worker, const images::Layers& layers,
                           const BuildOutput& output, std::optional<std::int64_t> epoch);

 private:
  [[nodiscard]] images::Origin origin_of(const std::optional<images::Layers>& from) const;
  [[nodiscard]] images::Digest hash(images::BuildWorker& worker,
                                    const images::HashSource& request) const;
  /// Downloads it if it is a URL.
  images::CopySource prepare(images::BuildWorker& worker, const dockerfile::Copy& step,
                             const dockerfile::Copy::Source& source);

  images::Catalog catalog_;
  OpenContext context_;
  UrlSources urls_;
};

}  // namespace hutch::build
