#include "runtime/cli/config_flags.hpp"

#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/cli/env_file.hpp"
#include "runtime/cli/stores.hpp"

namespace hutch::cli {
namespace {

using Config = SandboxConfig;

void set_field(auto& text, const std::string& value) {
  text = value;
}

template <class Text>
void set_field(std::vector<Text>& list, const std::string& value) {
  list.emplace_back(value);
}

void set_field(std::vector<int>& ports, const std::string& value) {
  ports.push_back(parse_port_number(value));
}

void set_field(std::optional<std::int64_t>& number, const std::string& value) {
  number = parse_integer<std::int64_t>(value);
  if (!number) {
    fail(ErrorCode::invalid_argument, "expected a whole number, not {}", quote(value));
  }
}

void set_field(Config::Labels& labels, const std::string& value) {
  apply_label_entry(value, labels);
}

}  // namespace

template <class Field>
void ConfigFlags::option(const char* names, const char* value_name, Field Config::*field,
                         const char* help) {
  const auto handler = [this, field](const std::string& value) {
    edits_.emplace_back([field, value](Config& config) { set_field(config.*field, value); });
  };
  line_.option(names, value_name, CommandLine::Handler(handler), help);
}

void ConfigFlags::flag(const char* names, bool Config::*field, const char* help) {
  auto given = std::make_shared<std::optional<bool>>();
  line_.flag(names, *given, help);
  edits_.emplace_back(
      [field, given](Config& config) { config.*field = given->value_or(config.*field); });
}

ConfigFlags::ConfigFlags(CommandLine& line) : line_(line) {
  line.option("--config", "FILE", file_, "Take settings from YAML or JSON; IMAGE is then optional");
  command_.declare(line);
  declare_limits(line, limits_);
  declare_container();
  declare_process();
  declare_network();
  declare_session();
  declare_service();
}

void ConfigFlags::declare_container() {
  flag("-i,--interactive", &Config::open_stdin, "Give the command our stdin");
  flag("-t,--tty", &Config::terminal, "Give the command a terminal");
  flag("--rm", &Config::auto_remove, "Delete the sandbox when its command ends");
  option("-v,--volume", "[HOST:|NAME:]GUEST[:ro]", &Config::mounts,
         "Mount a path of the host, or a volume");
  option("--mount", "KEY=VALUE,...", &Config::mount_specs, "Add a bind, a volume or a tmpfs");
  option("--volumes-from", "ID[:ro]", &Config::volumes_from,
         "Mount the volumes and binds of another sandbox");
  option("--tmpfs", "GUEST[:OPTIONS]", &Config::tmpfs, "Mount a filesystem in memory");
  option("--shm-size", "SIZE", &Config::shm_size, "The size of /dev/shm (default: 64m)");
  flag("--read-only", &Config::read_only, "Make the root filesystem read-only");
  option("-h,--hostname", "NAME", &Config::hostname, "The sandbox's host name");
  option("--entrypoint", "PROGRAM", &Config::entrypoint, "Replace the image's Entrypoint");
  option("--cap-add", "NAME", &Config::cap_add, "Grant a capability, or ALL");
  option("--cap-drop", "NAME", &Config::cap_drop, "Withhold a capability, or ALL");
  option("--security-opt", "OPTION", &Config::security_opt,
         "seccomp=FILE|builtin|browser|unconfined, no-new-privileges=false or allow-32bit");
  option("--device", "HOST[:GUEST][:rwm]", &Config::devices, "Grant a device");
  flag("--privileged", &Config::privileged, "Grant all capabilities and devices: no isolation");
  option("--userns", "host|keep-id", &Config::userns,
         "Make the sandbox's root the host's, or run under your own ids");
  // It is declared first, so that -l overrides it.
  const auto read_labels = [this](const std::string& path) {
    edits_.emplace_back([path, text = read_file(current_directory, path)](Config& config) {
      in_context(quote(path), [&] { apply_label_file(text, config.labels); });
    });
  };
  line_.option("--label-file", "FILE", CommandLine::Handler(read_labels),
               "Set the labels in a file");
  option("-l,--label", "NAME=VALUE", &Config::labels, "Label the sandbox");
  option("--pull", "WHEN", &Config::pull, "missing (default), always or never");
  option("--platform", "OS/ARCH", &Config::platform, "The image's platform");
}

void ConfigFlags::declare_process() {
  flag("--init", &Config::init, "With --init=false, the command itself is pid 1");
  option("--ulimit", "NAME=SOFT[:HARD]", &Config::ulimits, "Limit each process, as in nofile=1024");
  option("--group-add", "GROUP", &Config::group_add, "Join a further group, by name or number");
  option("--oom-score-adj", "NUMBER", &Config::oom_score_adj,
         "From -1000 to 1000; the highest is killed first for memory");
  option("--ipc", "MODE", &Config::ipc, "private (default), none, host or container:ID");
  option("--pid", "MODE", &Config::pid, "private (default), host or container:ID");
  option("--uts", "MODE", &Config::uts, "private (default) or host");
  option("--cgroupns", "MODE", &Config::cgroupns, "private (default) or host");
  option("--domainname", "NAME", &Config::domainname, "The sandbox's NIS domain name");
  option("--sysctl", "NAME=VALUE", &Config::sysctls, "Set a sysctl of the network or of IPC");
  option("--device-read-bps", "DEVICE:SIZE", &Config::device_read_bps,
         "Limit the bytes read from a disk each second");
  option("--device-write-bps", "DEVICE:SIZE", &Config::device_write_bps,
         "Limit the bytes written to a disk each second");
  option("--device-read-iops", "DEVICE:NUMBER", &Config::device_read_iops,
         "Limit the reads from a disk each second");
  option("--device-write-iops", "DEVICE:NUMBER", &Config::device_write_iops,
         "Limit the writes to a disk each second");
}

void ConfigFlags::declare_network() {
  line_.option("--network,--net", "NETWORK", networks_,
               "none (default), unrestricted, limited, host, container:ID or a network's name");
  option("--network-alias,--net-alias", "NAME", &Config::network_aliases,
         "A further name on the first network");
  option("--ip", "ADDRESS", &Config::ip_address, "Its address on the first network");
  option("--dns", "ADDRESS", &Config::dns, "Ask this name server, and not the host's");
  option("--dns-search", "DOMAIN", &Config::dns_search, "Look for short names in this domain");
  option("--dns-option,--dns-opt", "OPTION", &Config::dns_options, "An option for resolv.conf");
  option("-p,--publish", "[ADDR:]HOST:GUEST[/udp]", &Config::ports,
         "Publish a port, on 127.0.0.1 by default");
  option("--expose", "PORT[-LAST][/udp]", &Config::exposed_ports,
         "Add to the image's exposed ports");
  flag("-P,--publish-all", &Config::publish_all, "Publish each exposed port on a free one");
  option("--add-host", "NAME=ADDRESS", &Config::extra_hosts,
         "Add a line to /etc/hosts; host-gateway stands for the host");
  option("--allow-host", "HOST[:PORT]", &Config::allowed_hosts,
         "Allow a name, *.name, address or range, and nothing else");
  flag("--allow-package-managers", &Config::allow_package_managers,
       "Allow the indexes of the image's package managers");
  option("--allow-local-port", "PORT", &Config::allowed_local_ports,
         "Open a port of the host, as host.hutch.internal");
  option("--vault", "NAME", &Config::vaults, "Use a vault's secrets, through placeholders");
}

void ConfigFlags::declare_session() {
  flag("--agent", &Config::agent, "Give the session a lasting workspace, at /mnt/agents");
  option("--upload", "PATH", &Config::uploads, "Attach a file or folder, read-only");
  option("--skill", "[NAME=]PATH", &Config::skills, "Add a skill, from a folder or zip");
  option("--plugin", "[NAME=]PATH", &Config::plugins, "Add a plugin, from a folder or zip");
  option("--memory-store", "NAME[:ro|:rw]", &Config::memory_stores, "Bind a memory store");
  option("--ttl", "DURATION", &Config::ttl, "Remove the sandbox after this long");
  option("--idle-timeout", "DURATION", &Config::idle_timeout,
         "Stop the sandbox when it has been idle this long");
  option("--idle-action", "stop|pause", &Config::idle_action,
         "With pause, an idle sandbox sleeps until it is next used");
  option("--disk-limit", "SIZE", &Config::disk_limit, "Limit what the sandbox may write");
}

void ConfigFlags::declare_service() {
  option("--health-cmd", "SCRIPT", &Config::health_cmd, "Check the sandbox's health with this");
  option("--health-interval", "DURATION", &Config::health_interval,
         "The pause before each check (default: 30s)");
  option("--health-timeout", "DURATION", &Config::health_timeout,
         "A check fails after this long (default: 30s)");
  option("--health-retries", "NUMBER", &Config::health_retries,
         "So many failures in a row make it unhealthy (default: 3)");
  option("--health-start-period", "DURATION", &Config::health_start_period,
         "Failures do not count for this long after a start");
  option("--health-start-interval", "DURATION", &Config::health_start_interval,
         "The pause before each check in that time (default: 5s)");
  flag("--no-healthcheck", &Config::no_healthcheck, "Do not run the image's health check");
  option("--restart", "POLICY", &Config::restart,
         "no (default), on-failure[:N], always or unless-stopped");
  option("--stop-signal", "SIGNAL", &Config::stop_signal, "Stop the sandbox with this signal");
  option("--stop-timeout", "DURATION", &Config::stop_timeout,
         "Kill it this long after that (default: 10s; -1 for never)");
}

void ConfigFlags::apply_edits(Config& config) const {
  for (const auto& edit : edits_) {
    edit(config);
  }
}

SandboxConfig ConfigFlags::parse() {
  const Words operands = line_.parse_until_command("IMAGE [COMMAND...]", 0);
  if (operands.empty() && !file_) {
    line_.refuse("expected IMAGE [COMMAND...]");
  }
  // Unlike the library, the command line leaves the directory and the command to the image.
  Config config{.working_dir = StringWithDefault::by_default(""), .default_command = ""};
  if (file_) {
    Config only_flags;
    apply_edits(only_flags);
    config = unwrap(without_conflicts(unwrap(load_config(*file_, config)), only_flags));
  }
  apply_edits(config);
  if (!networks_.empty()) {
    config.network = networks_.front();
    config.networks.assign(networks_.begin() + 1, networks_.end());
  }
  apply_limits(limits_, config);
  apply_stores(line_.global(), config);
  command_.add_variables_to(config.environment);
  if (command_.working_dir) {
    config.working_dir = *command_.working_dir;
  }
  config.user = command_.user.value_or(config.user);
  if (!operands.empty()) {
    config.image_name = operands.front();
    config.image_tag.clear();
  }
  if (operands.size() > 1) {
    config.command.assign(operands.begin() + 1, operands.end());
  }
  return config;
}

}  // namespace hutch::cli
