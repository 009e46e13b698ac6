#include <unistd.h>

#include <algorithm>

#include "base/clean_path.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/cli/attach.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/sandbox_verbs.hpp"
#include "runtime/config/config_file.hpp"
#include "runtime/sandbox/client/start.hpp"
#include "runtime/sandbox/plan/image_requests.hpp"
#include "runtime/security/capabilities.hpp"

namespace hutch::cli {
namespace {

using Words = std::vector<std::string>;

/// Flags that set a field of the config. They win over --config wherever that stands on the line.
class ConfigFlags {
 public:
  explicit ConfigFlags(CommandLine& line) : line_(line) {}

  /// A list takes each value in addition to the file's.
  template <class Field>
  void option(const char* names, const char* value_name, Field SandboxConfig::*field,
              const char* help) {
    const auto handler = [this, field](const std::string& value) {
      edits_.emplace_back([field, value](SandboxConfig& config) { set(config.*field, value); });
    };
    line_.option(names, value_name, CommandLine::Handler(handler), help);
  }

  void flag(const char* names, bool SandboxConfig::*field, const char* help) {
    auto given = std::make_shared<std::optional<bool>>();
    line_.flag(names, *given, help);
    edits_.emplace_back(
        [field, given](SandboxConfig& config) { config.*field = given->value_or(config.*field); });
  }

  void apply_to(SandboxConfig& config) const {
    for (const auto& edit : edits_) {
      edit(config);
    }
  }

 private:
  static void set(auto& text, const std::string& value) { text = value; }
  template <class Text>
  static void set(std::vector<Text>& list, const std::string& value) {
    list.emplace_back(value);
  }
  static void set(std::vector<int>& ports, const std::string& value) {
    ports.push_back(netns::parse_port_number(value, 1));
  }
  static void set(sandbox::Variables& labels, const std::string& value) {
    const Cut parts = cut(value, '=');
    labels[std::string(parts.before)] = parts.after.value_or("");
  }

  CommandLine& line_;
  std::vector<std::function<void(SandboxConfig&)>> edits_;
};

void declare(ConfigFlags& flags) {
  using Config = SandboxConfig;
  flags.flag("--rm", &Config::auto_remove, "Delete the sandbox when its command ends");
  flags.option("-v,--volume", "HOST:GUEST[:ro]", &Config::mounts, "Mount a path of the host");
  flags.option("--tmpfs", "GUEST[:OPTIONS]", &Config::tmpfs, "Mount a filesystem in memory");
  flags.option("--shm-size", "SIZE", &Config::shm_size, "The size of /dev/shm (default: 64m)");
  flags.flag("--read-only", &Config::read_only, "Make the root filesystem read-only");
  flags.option("-h,--hostname", "NAME", &Config::hostname, "The sandbox's host name");
  flags.option("--entrypoint", "PROGRAM", &Config::entrypoint, "Replace the image's Entrypoint");
  flags.option("--cap-add", "NAME", &Config::cap_add, "Grant a capability, or ALL");
  flags.option("--cap-drop", "NAME", &Config::cap_drop, "Withhold a capability, or ALL");
  flags.option("--security-opt", "OPTION", &Config::security_opt,
               "seccomp=FILE|builtin|browser|unconfined or no-new-privileges=false");
  flags.option("--device", "HOST[:GUEST][:rwm]", &Config::devices, "Grant a device");
  flags.flag("--privileged", &Config::privileged,
             "Grant all capabilities and devices: no isolation");
  flags.option("--userns", "host", &Config::userns, "Make the sandbox's root the host's");
  flags.option("-l,--label", "NAME=VALUE", &Config::labels, "Label the sandbox");
  flags.option("--pull", "WHEN", &Config::pull, "missing (default), always or never");
  flags.option("--platform", "OS/ARCH", &Config::platform, "The image's platform");
}

void declare_network(ConfigFlags& flags) {
  using Config = SandboxConfig;
  flags.option("--network,--net", "MODE", &Config::network,
               "none (default), unrestricted, limited or host");
  flags.option("-p,--publish", "[ADDR:]HOST:GUEST[/udp]", &Config::ports,
               "Publish a port, on 127.0.0.1 by default");
  flags.option("--allow-host", "HOST[:PORT]", &Config::allowed_hosts,
               "Allow a name, *.name, address or range, and nothing else");
  flags.flag("--allow-package-managers", &Config::allow_package_managers,
             "Allow the indexes of the image's package managers");
  flags.option("--allow-local-port", "PORT", &Config::allowed_local_ports,
               "Open a port of the host, as host.hutch.internal");
  flags.option("--vault", "NAME", &Config::vaults, "Use a vault's secrets, through placeholders");
}

void declare_session(ConfigFlags& flags) {
  using Config = SandboxConfig;
  flags.flag("--agent", &Config::agent, "Give the session a lasting workspace, at /mnt/agents");
  flags.option("--upload", "PATH", &Config::uploads, "Attach a file or folder, read-only");
  flags.option("--skill", "[NAME=]PATH", &Config::skills, "Add a skill, from a folder or zip");
  flags.option("--plugin", "[NAME=]PATH", &Config::plugins, "Add a plugin, from a folder or zip");
  flags.option("--memory-store", "NAME[:ro|:rw]", &Config::memory_stores, "Bind a memory store");
  flags.option("--ttl", "DURATION", &Config::ttl, "Remove the sandbox after this long");
  flags.option("--idle-timeout", "DURATION", &Config::idle_timeout,
               "Stop the sandbox when it has been idle this long");
  flags.option("--disk-limit", "SIZE", &Config::disk_limit, "Limit what the sandbox may write");
}

void apply_limits(const sandbox::LimitRequest& limits, SandboxConfig& config) {
  const auto overlay = [](auto& field, const auto& flag) { field = flag ? flag : field; };
  if (limits.cpus) {
    config.cpu_period = config.cpu_quota = std::nullopt;
  } else if (limits.cpu_quota) {
    config.cpus.reset();
  }
  overlay(config.mem_limit, limits.memory);
  overlay(config.cpus, limits.cpus);
  overlay(config.cpu_period, limits.cpu_period);
  overlay(config.cpu_quota, limits.cpu_quota);
  overlay(config.pids_limit, limits.pids);
}

std::string mount_point_of_bind(const std::string& bind) {
  return clean_path(cut(cut(bind, ':').after.value_or(""), ':').before);
}

std::string mount_point_of_tmpfs(const std::string& tmpfs) {
  return clean_path(cut(tmpfs, ':').before);
}

/// Flags add to a file's lists, so the file's entries that they contradict must go first.
void drop_contradicted(const SandboxConfig& flags, SandboxConfig& file) {
  const auto is_mounted = [&](const std::string& path) {
    return std::ranges::count(flags.mounts, path, mount_point_of_bind) > 0 ||
           std::ranges::count(flags.tmpfs, path, mount_point_of_tmpfs) > 0;
  };
  std::erase_if(file.mounts, [&](auto& bind) { return is_mounted(mount_point_of_bind(bind)); });
  std::erase_if(file.tmpfs, [&](auto& tmpfs) { return is_mounted(mount_point_of_tmpfs(tmpfs)); });

  const auto drop_namesakes = [&](Words SandboxConfig::*list, auto name_of) {
    std::erase_if(file.*list, [&](const std::string& entry) {
      return std::ranges::any_of(
          flags.*list, [&](const std::string& flag) { return name_of(flag) == name_of(entry); });
    });
  };
  drop_namesakes(&SandboxConfig::memory_stores,
                 [](const std::string& binding) { return cut(binding, ':').before; });
  drop_namesakes(&SandboxConfig::devices, [](const std::string& device) {
    return sandbox::parse_device(device).guest_path;
  });

  // Otherwise an addition wins over a drop, wherever each stands.
  const security::Capabilities all = security::all_capabilities();
  const security::Capabilities left = security::adjust_capabilities(all, all, {}, flags.cap_drop);
  std::erase_if(file.cap_add, [&](const std::string& name) {
    return (security::adjust_capabilities(0, all, Words{name}, {}) & left) == 0;
  });
}

void apply_command_line(const CommandFlags& flags, const GlobalOptions& global,
                        const Words& operands, SandboxConfig& config) {
  flags.add_variables_to(config.environment);
  if (flags.working_dir) {
    config.working_dir = *flags.working_dir;
  }
  config.user = flags.user.value_or(config.user);
  apply_stores(global, config);
  if (!operands.empty()) {
    config.image_name = operands.front();
    config.image_tag.clear();
  }
}

int launch(const SandboxConfig& config, const CommandFlags& flags, const std::string& name,
           const Words& command) {
  sandbox::Settings settings = sandbox::make_settings(config);
  in_context("the command", [&] { std::ranges::for_each(command, sandbox::check_text); });
  if (!command.empty()) {
    settings.command = command;
    settings.has_default_command = false;
  }
  settings.terminal = flags.terminal;
  settings.open_stdin = flags.interactive;
  if (settings.remove_on_exit && flags.detach) {
    fail(ErrorCode::invalid_argument, "remove_on_exit would remove a detached sandbox at once");
  }
  sandbox::ImageSource image(config, settings);
  image.request.show_progress = true;
  const bool attached = !flags.detach;
  const sandbox::Attachment attachment{
      .wiring = {attached && flags.interactive, attached, attached ? Output::pipe : Output::null},
      .terminal_size = terminal_size(),
      .starter_ends_first = flags.detach || settings.auto_remove};

  auto started =
      sandbox::try_create(sandbox::Store(config.root), name, settings, image, attachment);
  if (!started) {
    fail(ErrorCode::conflict, "the name {} is in use; remove that sandbox, or choose another",
         quote(name));
  }
  if (const Words unmet = sandbox::flags_for_unmet_requests(started->handle.record());
      !unmet.empty()) {
    note(
        "the image was made elsewhere, and so did not get what it asks for; if you trust it, add " +
        join(unmet, " "));
  }
  if (flags.detach) {
    print_line(started->handle.record().id);
    return 0;
  }
  if (flags.interactive && !settings.network && ::isatty(STDIN_FILENO) == 1) {
    note("this sandbox has no network; --network unrestricted or --allow-host gives it one");
  }
  return attach(std::move(started->command), flags.terminal);
}

}  // namespace

int run(CommandLine& line) {
  CommandFlags flags;
  sandbox::LimitRequest limits;
  ConfigFlags config_flags(line);
  std::optional<std::string> name;
  std::optional<std::string> config_file;
  line.option("--name", "NAME", name, "The session id");
  line.option("--config", "FILE", config_file,
              "Take settings from YAML or JSON; IMAGE is then optional");
  flags.declare(line);
  declare_limits(line, limits);
  declare(config_flags);
  declare_network(config_flags);
  declare_session(config_flags);
  const Words operands = line.parse_until_command("IMAGE [COMMAND...]", 0);
  if (operands.empty() && !config_file) {
    fail(ErrorCode::invalid_argument, "expected IMAGE [COMMAND...]; see 'hutch run --help'");
  }
  if (name) {
    sandbox::check_session_id(*name);
  }

  // Unlike the library, the command line leaves the directory and the command to the image.
  SandboxConfig config{.working_dir = StringWithDefault::by_default(""), .default_command = ""};
  if (config_file) {
    sandbox::apply_config_file(*config_file, config);
    SandboxConfig only_flags;
    config_flags.apply_to(only_flags);
    drop_contradicted(only_flags, config);
  }
  config_flags.apply_to(config);
  apply_limits(limits, config);
  apply_command_line(flags, line.global(), operands, config);
  return launch(config, flags, name.value_or(""),
                {operands.begin() + (operands.empty() ? 0 : 1), operands.end()});
}

}  // namespace hutch::cli
