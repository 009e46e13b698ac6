#include "runtime/security/labels.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace hutch::security {
namespace {

void write_attribute(const char* name, const std::string& value) {
  write_setting(current_directory, fmt::format("/proc/thread-self/attr/{}", name), value);
}

}  // namespace

bool has_apparmor() {
  return try_read_file(current_directory, "/sys/module/apparmor/parameters/enabled") == "Y\n";
}

bool has_selinux() {
  return ::access("/sys/fs/selinux/enforce", F_OK) == 0;
}

bool apparmor_restricts_user_namespaces() {
  return try_read_file(current_directory,
                       "/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1\n";
}

bool try_lift_user_namespace_restriction() {
  // A profile that we have already is the administrator's choice, and has rules of its own.
  if (!apparmor_restricts_user_namespaces() || !has_apparmor() ||
      read_file(current_directory, "/proc/thread-self/attr/apparmor/current") != "unconfined\n") {
    return true;
  }
  try {
    write_attribute("apparmor/current", fmt::format("changeprofile {}", user_namespace_profile));
    return true;
  } catch (const Error&) {
    return false;
  }
}

void request_labels(const spec::Labels& labels) {
  if (!labels.apparmor.empty()) {
    try {
      write_attribute("apparmor/exec", "exec " + labels.apparmor);
    } catch (const Error& error) {
      throw with_advice(error, "load that AppArmor profile with apparmor_parser");
    }
  }
  if (!labels.selinux.empty()) {
    write_attribute("exec", labels.selinux);
  }
}

void label_new_keys(const spec::Labels& labels) {
  if (!labels.selinux.empty()) {
    write_attribute("keycreate", labels.selinux);
  }
}

}  // namespace hutch::security
