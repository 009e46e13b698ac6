#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "images/image.hpp"

namespace hutch::build {

/// Applies those instructions of a Dockerfile that change only an image's config: CMD, ENTRYPOINT,
/// ENV, EXPOSE, HEALTHCHECK, LABEL, ONBUILD, STOPSIGNAL, USER, VOLUME and WORKDIR.
class ConfigEditor {
 public:
  explicit ConfigEditor(images::RunConfig& config) : config_(config) {}

  /// `instruction` is one line. Its variables are those of the config's environment.
  void apply(std::string_view instruction);

 private:
  images::RunConfig& config_;
  /// An ENTRYPOINT drops the Cmd, unless an earlier instruction has set that.
  bool has_set_cmd_ = false;
};

/// For `commit --change` and `import --change`.
void apply_changes(const std::vector<std::string>& changes, images::RunConfig& config);

}  // namespace hutch::build
