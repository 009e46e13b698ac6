#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hutch/config.hpp"
#include "hutch/export.hpp"
#include "hutch/images.hpp"
#include "hutch/result.hpp"

namespace hutch {

/// A report on one step of a build.
struct BuildEvent {
  enum class Kind { started, output, finished, failed, warning };

  Kind kind = Kind::started;
  /// Tells apart the steps that run side by side. It is 0 for a warning about the whole build.
  int id = 0;
  /// The name of the step's stage, or else "stage-N". Empty if the build has only one.
  std::string stage{};
  /// The step's place in its stage, from 1, and how many that has. Both are 0 for a pull.
  int step = 0;
  int steps = 0;
  /// As in "RUN make".
  std::string instruction{};
  /// A line of output without its newline, or the warning.
  std::string text{};
  /// These two are set when the step has finished or failed.
  bool cached = false;
  std::chrono::milliseconds elapsed{};
};

/// How to build, whether from a Dockerfile or an environment. Callbacks are called one at a time,
/// on the calling thread, and an exception from one ends the build.
struct BuildOptions {
  /// For the image. May be empty.
  std::string name{};
  /// Runs every step again.
  bool no_cache = false;
  /// Lets the steps reach whatever the host does, its own addresses included.
  bool host_network = false;
  /// For environments and the built-in images: the URL of a Debian mirror, in place of the host's.
  std::string package_mirror{};
  /// Gets each line of the build's log, without its newline.
  std::function<void(std::string_view)> on_output{};
  /// With `progress`, the log goes to stderr too.
  Verbosity verbosity = Verbosity::silent;
  std::function<void(const BuildEvent&)> on_event{};
};

/// Makes an image of the config's image, `packages` and `setup_script`, in the config's store.
/// A factory does this by itself when it needs to.
HUTCH_EXPORT Result<ImageInfo> build_image(const SandboxConfig& config,
                                           const BuildOptions& options = {});

/// Where to write the files of a build's last stage.
struct BuildOutput {
  enum class Type { directory, tar };

  Type type = Type::directory;
  /// A directory needs a path.
  ArchiveFile destination;
};

/// A Dockerfile, with what it is built from.
struct DockerfileBuild {
  /// A directory, or a tar of one, compressed or not. A stream that holds no tar is the
  /// Dockerfile itself, with an empty context.
  ArchiveFile context{"."};
  /// Its path, which for a tar is within that. Empty means the context's `Dockerfile`, or else its
  /// `Containerfile`.
  std::filesystem::path dockerfile{};
  /// Its text, in place of a file.
  std::optional<std::string> dockerfile_text{};

  /// The stage to build. Empty means the last.
  std::string target{};
  /// For ARG. `SOURCE_DATE_EPOCH` also sets every time in the image.
  std::map<std::string, std::string> build_args{};
  std::map<std::string, std::string> labels{};
  /// For `RUN --mount=type=secret`: the content of each, by its id.
  std::map<std::string, std::string> secrets{};
  /// For the image, besides `BuildOptions::name`.
  std::vector<std::string> names{};
  /// With these and no name, the build makes no image, and its result is empty.
  std::vector<BuildOutput> outputs{};
  /// Credentials by registry, which come before those of the host's files.
  std::map<std::string, RegistryCredentials> credentials{};

  /// For the sandboxes of RUN: their network, allowed hosts, vaults and limits. The stores, `pull`
  /// and `platform` also come from here. A setting that a build cannot honour is refused.
  SandboxConfig config{};
};

/// Makes an image as `docker build` does.
HUTCH_EXPORT Result<ImageInfo> build_dockerfile(const DockerfileBuild& build,
                                                const BuildOptions& options = {});

/// Removes the cached steps that no image needs, and the directories of `RUN --mount=type=cache`
/// that no build is using. Returns the bytes freed.
HUTCH_EXPORT Result<std::uint64_t> prune_build_cache(const std::filesystem::path& root = {});

}  // namespace hutch
