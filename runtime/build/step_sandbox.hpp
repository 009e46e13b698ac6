#pragma once

#include <functional>
#include <string>
#include <vector>

#include "images/build_worker.hpp"
#include "runtime/build/build_context.hpp"
#include "runtime/build/download_settings.hpp"
#include "runtime/build/step_report.hpp"
#include "runtime/sandbox/client/handle.hpp"

namespace hutch::build {

/// No record holds any of this, so it may have secrets.
struct StepCommand {
  std::vector<std::string> args;
  /// NAME=VALUE, in addition to the image's.
  std::vector<std::string> env;
  /// These are masked in the output.
  std::vector<std::string> secrets;
  /// Whether the error of a failure ends with the last lines of output.
  bool repeats_output = true;
  /// Called once if the command takes a while, for work that can hide behind it.
  std::function<void()> when_slow;
};

/// The sandbox in which one step of an environment or a Dockerfile runs. Only its init keeps it
/// open, so the image needs no program for that. It is removed with this object, or this process.
class StepSandbox {
 public:
  /// `image` need not have a record. Of `downloads`, this applies the ports and logins.
  StepSandbox(const BuildContext& context, sandbox::Settings settings, const images::Image& image,
              const DownloadSettings& downloads);
  StepSandbox(const StepSandbox&) = delete;
  StepSandbox& operator=(const StepSandbox&) = delete;
  ~StepSandbox();

  [[nodiscard]] const sandbox::Handle& handle() const { return sandbox_; }

  /// Throws unless the command ends with status 0.
  void run(const StepCommand& command, const StepReport& report) const;

  /// Ends the sandbox, and makes a layer of its changes, without the trees `left_out`. `below` has
  /// the layers of its image. Returns the diff id.
  [[nodiscard]] images::Digest commit(images::BuildWorker& worker, const images::Layers& below,
                                      const std::vector<std::string>& left_out = {}) const;

 private:
  const sandbox::Handle sandbox_;
};

}  // namespace hutch::build
