#pragma once

#include "hutch/config.hpp"

namespace hutch::sandbox {

/// Calls `visit(name, field)` for each field of a SandboxConfig.
void for_each_field(auto& config, const auto& visit) {
  visit("image_name", config.image_name);
  visit("image_tag", config.image_tag);
  visit("working_dir", config.working_dir);
  visit("default_command", config.default_command);
  visit("mem_limit", config.mem_limit);
  visit("cpu_period", config.cpu_period);
  visit("cpu_quota", config.cpu_quota);
  visit("network_disabled", config.network_disabled);
  visit("vnc_port", config.vnc_port);
  visit("privileged", config.privileged);
  visit("environment", config.environment);
  visit("root", config.root);
  visit("image_stores", config.image_stores);
  visit("user", config.user);
  visit("mounts", config.mounts);
  visit("tmpfs", config.tmpfs);
  visit("ports", config.ports);
  visit("network", config.network);
  visit("cpus", config.cpus);
  visit("pids_limit", config.pids_limit);
  visit("shm_size", config.shm_size);
  visit("read_only", config.read_only);
  visit("hostname", config.hostname);
  visit("entrypoint", config.entrypoint);
  visit("cap_add", config.cap_add);
  visit("cap_drop", config.cap_drop);
  visit("security_opt", config.security_opt);
  visit("devices", config.devices);
  visit("labels", config.labels);
  visit("pull", config.pull);
  visit("platform", config.platform);
  visit("userns", config.userns);
  visit("auto_remove", config.auto_remove);
  visit("remove_on_exit", config.remove_on_exit);
  visit("allowed_hosts", config.allowed_hosts);
  visit("allowed_local_ports", config.allowed_local_ports);
  visit("allow_package_managers", config.allow_package_managers);
  visit("download_hosts", config.download_hosts);
  visit("proxy", config.proxy);
  visit("vaults", config.vaults);
  visit("packages", config.packages);
  visit("setup_script", config.setup_script);
  visit("agent", config.agent);
  visit("uploads", config.uploads);
  visit("skills", config.skills);
  visit("plugins", config.plugins);
  visit("memory_stores", config.memory_stores);
  visit("ttl", config.ttl);
  visit("idle_timeout", config.idle_timeout);
  visit("disk_limit", config.disk_limit);
}

void for_each_proxy_field(auto& proxy, const auto& visit) {
  visit("url", proxy.url);
  visit("hosts", proxy.hosts);
  visit("ca", proxy.ca);
  visit("basic_auth", proxy.basic_auth);
  visit("client_certificate", proxy.client_certificate);
}

}  // namespace hutch::sandbox
