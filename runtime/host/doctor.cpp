#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "base/spawn.hpp"
#include "base/store_directory.hpp"
#include "base/text.hpp"
#include "runtime/host/fixes.hpp"
#include "runtime/host/host.hpp"
#include "runtime/host/report.hpp"

namespace hutch::host {
namespace {

using Features = std::vector<Feature>;

/// A trial takes milliseconds, or a few seconds under emulation.
constexpr std::chrono::seconds trial_timeout{30};

/// A helper finds the others only if it is told where they are.
std::vector<std::string> environment_for_trials() {
  std::vector<std::string> variables = {"HUTCH_HELPER_DIR=" + helper_path(".")};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  return variables;
}

/// Each trial has its own process, since a call that hangs in the kernel cannot be cancelled.
void run_trial(std::string_view name, const std::string& scratch, const std::string& argument,
               bool as_namespace_root) {
  auto [channel, theirs] = Channel::open_to("hutch-trial");
  Child helper = spawn({.argv = {helper_path("hutch-trial"), std::string(name), scratch, argument},
                        .fds = {{}, {}, {}, theirs},
                        .environment = environment_for_trials(),
                        .new_session = true,
                        .as_namespace_root = as_namespace_root});
  theirs.reset();
  if (!wait_for(channel.fd(), POLLIN, trial_timeout)) {
    // Even SIGKILL may not end it, so it is not waited for.
    ::kill(-helper.release(), SIGKILL);
    fail(ErrorCode::timed_out, "it did not finish in {} seconds", trial_timeout.count());
  }
  channel.expect<Passed>();
}

std::string nearest_existing(std::filesystem::path path) {
  for (std::error_code unreadable; !std::filesystem::exists(path, unreadable);) {
    path = path.parent_path();
  }
  return std::filesystem::canonical(path);
}

class Doctor {
 public:
  explicit Doctor(const std::string& root)
      : report_{.store = std::filesystem::absolute(StoreDirectory::choose_path(root))},
        directory_(nearest_existing(report_.store)),
        host_(read_host_facts(directory_)),
        scratch_(
            fmt::format("{}/{}{}", directory_, StoreDirectory::temporary_prefix, random_hex(16))) {
    report_.rootless = host_.rootless;
  }

  Report run() && {
    attempt(Feature::store, {}, report_.store, false);
    try_kernel();
    try_sandboxes();
    if (std::error_code unreadable; std::filesystem::exists(scratch_, unreadable)) {
      try_to_clean_up();
    }
    std::ranges::sort(report_.findings, {}, &Finding::feature);
    return std::move(report_);
  }

 private:
  void try_kernel() {
    using enum Feature;
    // Without user namespaces, a rootless trial has no privilege to try anything with.
    const Features able = host_.rootless ? Features{store, system_calls, user_namespaces}
                                         : Features{store, system_calls};
    attempt_in_kernel(system_calls, {});
    attempt_in_kernel(user_namespaces, {system_calls});
    attempt_in_kernel(seccomp, {});
    attempt_in_kernel(namespaces, able);
    attempt_in_kernel(overlayfs, {namespaces});
    attempt_in_kernel(gateway, {namespaces});
    attempt_in_kernel(bridge, {gateway});
    if (host_.rootless) {
      attempt_in_kernel(subordinate_ids, {user_namespaces});
      not_needed({id_mapped_mounts, device_rules, veth, nat}, "only root uses it");
    } else {
      not_needed({subordinate_ids}, "root has every id");
      attempt_in_kernel(id_mapped_mounts, {user_namespaces, overlayfs});
      attempt_in_kernel(cgroup_v2, {system_calls});
      attempt_in_kernel(device_rules, {cgroup_v2});
      attempt_in_kernel(veth, {namespaces});
      attempt_in_kernel(nat, {gateway, veth});
    }
  }

  void try_sandboxes() {
    using enum Feature;
    const bool with_user_namespace = host_.rootless || works(id_mapped_mounts);
    const std::string userns = with_user_namespace ? "" : "host";
    const auto attempt_in_sandbox = [&](Feature feature, const Features& needs) {
      attempt(feature, needs, userns, false);
    };
    attempt_in_sandbox(sandbox,
                       {overlayfs, seccomp, host_.rootless ? user_namespaces : device_rules});
    report_.can_run_sandboxes = works(sandbox);
    if (works(sandbox) && !with_user_namespace) {
      report_.required_flags = {"--userns", "host"};
    }
    if (host_.rootless) {
      attempt_in_sandbox(cgroup_v2, {sandbox});
    }
    for (const Feature feature : {memory_limit, cpu_limit, pids_limit, freeze}) {
      attempt_in_sandbox(feature, {sandbox, cgroup_v2});
    }
    attempt_in_sandbox(browser_sandbox, {sandbox, user_namespaces});
  }

  void try_to_clean_up() {
    try {
      run_trial(clean_up, scratch_, "", false);
    } catch (const Error& error) {
      report_.left_behind = fmt::format("{}: {}", quote(scratch_), error.message());
    }
  }

  /// Runs the trial with the privileges that a supervisor would have.
  void attempt_in_kernel(Feature feature, const Features& needs) {
    attempt(feature, needs, "", feature != Feature::system_calls && feature != Feature::seccomp);
  }

  void attempt(Feature feature, const Features& needs, const std::string& argument,
               bool as_namespace_root) {
    for (const Feature needed : needs) {
      if (const Finding& cause = finding_on(needed); cause.outcome != Outcome::works) {
        report_.findings.push_back({feature, Outcome::untried,
                                    cause.outcome == Outcome::untried
                                        ? cause.detail
                                        : fmt::format("it needs {}", name_of(needed))});
        return;
      }
    }
    try {
      run_trial(name_of(feature), scratch_, argument, as_namespace_root);
      report_.findings.push_back({feature, Outcome::works});
    } catch (const std::exception&) {
      const Error error = current_error();
      // The fix takes the place of the error's own advice.
      report_.findings.push_back(
          {feature, Outcome::fails, std::string(cut(error.message(), ';').before),
           error.code() == ErrorCode::timed_out ? fix_for_timeout()
                                                : fix_for(feature, error.message(), host_)});
    }
  }

  void not_needed(const Features& features, const char* reason) {
    for (const Feature feature : features) {
      report_.findings.push_back({feature, Outcome::untried, reason});
    }
  }

  [[nodiscard]] const Finding& finding_on(Feature feature) const {
    return *std::ranges::find(report_.findings, feature, &Finding::feature);
  }

  [[nodiscard]] bool works(Feature feature) const {
    return finding_on(feature).outcome == Outcome::works;
  }

  Report report_;
  /// The store, or where it would be created.
  std::string directory_;
  HostFacts host_;
  std::string scratch_;
};

}  // namespace

HostReport run_doctor(const std::string& root) {
  // A missing helper must not look like a kernel that lacks every feature.
  open_file(current_directory, helper_path("hutch-trial"), O_PATH);
  const Report report = Doctor(root).run();
  return {report.can_run_sandboxes, to_text(report), to_json(report)};
}

}  // namespace hutch::host
