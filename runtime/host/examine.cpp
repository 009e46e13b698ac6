#include "runtime/host/examine.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "runtime/host/fixes.hpp"
#include "runtime/host/trial_store.hpp"

namespace hutch::host {
namespace {

using Features = std::vector<Feature>;

std::string nearest_existing(std::filesystem::path path) {
  for (std::error_code unreadable; !std::filesystem::exists(path, unreadable);) {
    path = path.parent_path();
  }
  return std::filesystem::canonical(path);
}

class Examination {
 public:
  explicit Examination(const std::string& root)
      : report_{.store = std::filesystem::absolute(StoreDirectory::choose_path(root))},
        directory_(nearest_existing(report_.store)),
        host_(read_circumstances(directory_)) {
    report_.rootless = host_.rootless;
  }

  Report run() && {
    attempt(Feature::store, {}, [&] { make_scratch(); });
    try_kernel();
    try_sandboxes();
    if (works(Feature::store)) {
      remove_tree(open_file(current_directory, directory_, O_PATH), split_path(scratch_).name);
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
    attempt_in_helper(system_calls, {});
    attempt_in_helper(user_namespaces, {system_calls});
    attempt_in_helper(seccomp, {});
    attempt_in_helper(namespaces, able);
    attempt_in_helper(overlayfs, {namespaces});
    attempt_in_helper(gateway, {namespaces});
    if (host_.rootless) {
      attempt_in_helper(subordinate_ids, {user_namespaces});
      not_needed({id_mapped_mounts, device_rules, veth, nat}, "only root uses it");
    } else {
      not_needed({subordinate_ids}, "root has every id");
      attempt_in_helper(id_mapped_mounts, {user_namespaces, overlayfs});
      attempt_in_helper(cgroup_v2, {system_calls});
      attempt_in_helper(device_rules, {cgroup_v2});
      attempt_in_helper(veth, {namespaces});
      attempt_in_helper(nat, {gateway, veth});
    }
  }

  void try_sandboxes() {
    using enum Feature;
    const bool with_user_namespace = host_.rootless || works(id_mapped_mounts);
    std::optional<TrialStore> trials;
    cgroup::Paths cgroups;
    attempt(sandbox, {overlayfs, seccomp, host_.rootless ? user_namespaces : device_rules},
            [&] { cgroups = trials.emplace(scratch_, with_user_namespace).try_sandbox(); });
    report_.can_run_sandboxes = works(sandbox);
    if (works(sandbox) && !with_user_namespace) {
      report_.required_flags = {"--userns", "host"};
    }
    if (host_.rootless) {
      attempt(cgroup_v2, {sandbox}, [&] {
        if (cgroups.unified.empty()) {
          fail(ErrorCode::unsupported, "no cgroup is delegated to this user");
        }
      });
    }
    attempt(memory_limit, {sandbox, cgroup_v2}, [&] { trials->try_memory_limit(); });
    attempt(cpu_limit, {sandbox, cgroup_v2}, [&] { trials->try_cpu_limit(); });
    attempt(pids_limit, {sandbox, cgroup_v2}, [&] { trials->try_pids_limit(); });
    attempt(freeze, {sandbox, cgroup_v2}, [&] { trials->try_freeze(); });
  }

  void make_scratch() {
    (void)StoreDirectory::try_open(report_.store);
    scratch_ = fmt::format("{}/{}{}", directory_, StoreDirectory::temporary_prefix, random_hex(16));
    check(::mkdir(scratch_.c_str(), 0700), "write to {}", quote(directory_));
  }

  void attempt_in_helper(Feature feature, const Features& needs) {
    attempt(feature, needs, [&] {
      const std::string name(name_of(feature));
      auto [channel, theirs] = Channel::open_to("hutch-trial");
      Child helper = spawn(
          {.argv = {helper_path("hutch-trial"), name, fmt::format("{}/{}", scratch_, name)},
           .fds = {{}, {}, {}, theirs},
           .new_session = true,
           .as_namespace_root = feature != Feature::system_calls && feature != Feature::seccomp});
      theirs.reset();
      helper.wait();
      channel.expect<Passed>();
    });
  }

  void attempt(Feature feature, const Features& needs, const std::function<void()>& trial) {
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
      trial();
      report_.findings.push_back({feature, Outcome::works});
    } catch (const std::exception&) {
      const Error error = current_error();
      // The fix takes the place of the error's own advice.
      report_.findings.push_back({feature, Outcome::fails,
                                  std::string(cut(error.message(), ';').before),
                                  fix_for(feature, error.message(), host_)});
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
  Circumstances host_;
  std::string scratch_;
};

}  // namespace

Report examine(const std::string& root) {
  // A broken installation must not pass for a kernel that lacks everything.
  open_file(current_directory, helper_path("hutch-trial"), O_PATH);
  return Examination(root).run();
}

}  // namespace hutch::host
