#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/container/kernel_paths.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/oci/config/sections.hpp"
#include "runtime/oci/verbs.hpp"
#include "runtime/security/capabilities.hpp"
#include "runtime/security/seccomp_filter.hpp"
#include "runtime/security/seccomp_profile.hpp"

namespace hutch::oci {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view config_template = R"({
  "process": {
    "terminal": true,
    "user": {"uid": 0, "gid": 0},
    "args": ["sh"],
    "env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "TERM=xterm"],
    "cwd": "/",
    "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 1024, "hard": 1024}],
    "noNewPrivileges": true
  },
  "root": {"path": "rootfs", "readonly": true},
  "hostname": "hutch"
})";

Json mount(const char* destination, const char* type, const char* source,
           std::string_view options) {
  return {{"destination", destination},
          {"type", type},
          {"source", source},
          {"options", split(options, ',')}};
}

Json usual_mounts(bool rootless) {
  // A rootless container has no group 5, which owns terminals.
  return {mount("/proc", "proc", "proc", "nosuid,noexec,nodev"),
          mount("/dev", "tmpfs", "tmpfs", "nosuid,strictatime,mode=755,size=65536k"),
          mount("/dev/pts", "devpts", "devpts",
                fmt::format("nosuid,noexec,newinstance,ptmxmode=0666,mode=0620{}",
                            rootless ? "" : ",gid=5")),
          mount("/dev/shm", "tmpfs", "shm", "nosuid,noexec,nodev,mode=1777,size=65536k"),
          mount("/dev/mqueue", "mqueue", "mqueue", "nosuid,noexec,nodev"),
          mount("/sys", "sysfs", "sysfs", "nosuid,noexec,nodev,ro"),
          mount("/sys/fs/cgroup", "cgroup", "cgroup", "nosuid,noexec,nodev,ro")};
}

Json usual_isolation(bool rootless) {
  Json section = {{"maskedPaths", container::default_masked_paths()},
                  {"readonlyPaths", container::default_read_only_paths()}};
  for (const NamespaceKind& kind : namespace_kinds) {
    if (kind.flag != CLONE_NEWTIME && (rootless || kind.flag != CLONE_NEWUSER)) {
      section["namespaces"].push_back({{"type", kind.name}});
    }
  }
  if (rootless) {
    section["uidMappings"].push_back({{"containerID", 0}, {"hostID", ::geteuid()}, {"size", 1}});
    section["gidMappings"].push_back({{"containerID", 0}, {"hostID", ::getegid()}, {"size", 1}});
  } else {
    section["resources"]["devices"].push_back({{"allow", false}, {"access", "rwm"}});
  }
  return section;
}

Words names_in(const auto& table) {
  Words names;
  for (const auto& entry : table) {
    names.emplace_back(entry.first);
  }
  return names;
}

Json enabled(bool value) {
  return {{"enabled", value}};
}

}  // namespace

int write_spec(const Call& call) {
  const bool rootless = call.arguments.has("rootless");
  Json config = parse_json(config_template);
  config["ociVersion"] = specification_version;
  for (const char* set : {"bounding", "effective", "permitted"}) {
    config["process"]["capabilities"][set] = {"CAP_AUDIT_WRITE", "CAP_KILL",
                                              "CAP_NET_BIND_SERVICE"};
  }
  config["mounts"] = usual_mounts(rootless);
  config["linux"] = usual_isolation(rootless);
  const std::string path = call.arguments.value("bundle", ".") + "/config.json";
  write_all(open_file(current_directory, path, O_WRONLY | O_CREAT | O_EXCL, 0644),
            config.dump(2) + "\n");
  return 0;
}

int features(const Call& /*call*/) {
  Json section = {{"capabilities", security::capability_names(security::all_capabilities())},
                  {"apparmor", enabled(true)},
                  {"selinux", enabled(true)},
                  {"intelRdt", enabled(false)},
                  {"netDevices", enabled(true)},
                  {"mountExtensions", {{"idmap", enabled(true)}}}};
  for (const NamespaceKind& kind : namespace_kinds) {
    section["namespaces"].push_back(kind.name);
  }
  const bool systemd = ::access(helper_path("hutch-scope").c_str(), X_OK) == 0;
  section["cgroup"] = {
      {"v1", true}, {"v2", true}, {"systemd", systemd}, {"systemdUser", systemd}, {"rdma", true}};
  section["memoryPolicy"] = {{"modes", names_in(memory_policy_modes)},
                             {"flags", names_in(memory_policy_flags)}};
  section["seccomp"] = {{"enabled", true},
                        {"actions", names_in(security::seccomp_actions)},
                        {"operators", names_in(security::seccomp_operators)},
                        {"archs", seccomp_architectures},
                        {"knownFlags", names_in(security::seccomp_flags)},
                        {"supportedFlags", names_in(security::seccomp_flags)}};
  const Json document = {{"ociVersionMin", "1.0.0"},
                         {"ociVersionMax", specification_version},
                         {"hooks", hook_names},
                         {"mountOptions", container::known_mount_options()},
                         {"linux", section},
                         {"potentiallyUnsafeConfigAnnotations", {"run.oci.keep_original_groups"}},
                         {"annotations",
                          {{"io.github.seccomp.libseccomp.version", security::libseccomp_version()},
                           {"org.opencontainers.runc.checkpoint.enabled", "false"}}}};
  cli::print_line(document.dump(2));
  return 0;
}

}  // namespace hutch::oci
