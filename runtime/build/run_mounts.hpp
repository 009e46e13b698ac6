#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file_lock.hpp"
#include "images/build_jobs.hpp"
#include "images/catalog.hpp"
#include "runtime/build/dockerfile/step.hpp"
#include "runtime/build/files.hpp"
#include "runtime/build/secret_files.hpp"
#include "runtime/build/step_cache.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::build {

/// Where the mounts of a RUN come from.
struct MountSources {
  const images::Catalog& catalog;
  BuildFiles& files;
  StepCache& cache;
  const std::map<std::string, std::string>& secrets;
  /// Returns the layers of a finished stage, or `std::nullopt` for the context.
  std::function<std::optional<images::Layers>(std::optional<dockerfile::StageIndex>)> layers_of;
};

/// Returns what `RunMounts::inputs` would, without making any mount.
std::vector<images::Digest> predict_inputs(const MountSources& sources,
                                           const dockerfile::Run& step);

/// The files and locks that the mounts of one RUN need. They must outlive its sandbox.
class RunMounts {
 public:
  RunMounts(const MountSources& sources, const dockerfile::Run& step);

  [[nodiscard]] const std::vector<spec::Mount>& mounts() const { return mounts_; }
  /// A digest for each bind and cache, for the step's key.
  [[nodiscard]] const std::vector<images::Digest>& inputs() const { return inputs_; }
  /// NAME=VALUE, for the secrets that are variables.
  [[nodiscard]] const std::vector<std::string>& variables() const { return variables_; }
  [[nodiscard]] const std::vector<std::string>& secrets() const { return secrets_; }

  /// The files of secrets are empty until this is called. Call it once they are mounted.
  void fill_secrets() { secret_files_.fill(); }

 private:
  void lock_caches(const dockerfile::Run& step);
  void add(const dockerfile::BindMount& mount);
  void add(const dockerfile::CacheMount& mount);
  void add(const dockerfile::TmpfsMount& mount);
  void add(const dockerfile::SecretMount& mount);
  void add_bind(const std::string& target, const std::string& source, bool read_only);

  const MountSources& sources_;
  std::vector<spec::Mount> mounts_;
  std::vector<images::Digest> inputs_;
  std::vector<std::string> variables_;
  std::vector<std::string> secrets_;
  SecretFiles secret_files_{sources_.catalog};
  std::vector<BoundFiles> binds_;
  /// The path of each cache's files, by its key.
  std::map<images::Digest, std::string> caches_;
  std::vector<FileLock> cache_locks_;
};

}  // namespace hutch::build
