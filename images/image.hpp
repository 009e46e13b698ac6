#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hutch/service.hpp"

namespace hutch::images {

/// What an image asks of the sandboxes that run it.
struct RunConfig {
  std::vector<std::string> env;
  std::string user;
  std::string working_dir;
  std::vector<std::string> entrypoint;
  std::vector<std::string> cmd;
  std::string stop_signal;
  std::map<std::string, std::string> labels;
  std::optional<HealthCheck> healthcheck;
  /// Runs the script of a health check. Empty means /bin/sh -c.
  std::vector<std::string> shell;
  std::vector<std::string> volumes;
  /// As in "80/tcp".
  std::vector<std::string> exposed_ports;
  /// Instructions to add to the image's ONBUILD triggers. Those that it has are not read.
  std::vector<std::string> on_build;
};

inline constexpr const char* default_path_entry =
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Where overlayfs keeps its own attributes. Only the host's root can write `trusted.` ones, and a
/// mount reads `user.` ones only with the option `userxattr`.
enum class OverlayAttributes { trusted, user };

/// An image that is ready to run.
struct Image {
  /// "sha256:" and the digest of its config.
  std::string id;
  RunConfig config;
  /// Absolute paths of its unpacked layers, lowest first: one or more, none twice. Files have the
  /// image's owners, and whiteouts are in overlayfs's form.
  std::vector<std::string> layers;
  OverlayAttributes overlay_attributes = OverlayAttributes::trusted;
  /// The image was made in this store, by a recipe or on top of a trusted image, so its labels are
  /// Hutch's own. An archive or a registry cannot set this.
  bool trusted = false;
};

}  // namespace hutch::images
