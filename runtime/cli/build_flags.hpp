#pragma once

#include <optional>
#include <string>

#include "hutch/build.hpp"
#include "hutch/state.hpp"
#include "runtime/cli/command_line.hpp"

namespace hutch::cli {

/// The flags of `build` that only a Dockerfile can use.
class DockerfileFlags {
 public:
  explicit DockerfileFlags(CommandLine& line);

  /// `network` is the value of --network.
  [[nodiscard]] DockerfileBuild make_build(const std::string& context,
                                           const std::string& network) const;
  /// Throws if any was given.
  void require_none() const;

 private:
  /// Declares an option, and notes when it is used.
  void option(const char* names, const char* value_name, CommandLine::Handler handler,
              const char* help);
  void declare_sources();
  void declare_sandbox();

  CommandLine& line_;
  DockerfileBuild build_;
  SandboxUpdate limits_;
  std::string last_given_;
};

}  // namespace hutch::cli
