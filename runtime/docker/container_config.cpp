#include "runtime/docker/container_config.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/docker/engine.hpp"

namespace hutch::docker {
namespace {

template <class T>
std::optional<T> unless_zero(T value) {
  return value != T{} ? std::optional(std::move(value)) : std::nullopt;
}

std::optional<std::string> text_unless_zero(std::int64_t number) {
  return number != 0 ? std::optional(std::to_string(number)) : std::nullopt;
}

void read_command(JsonObject& top, const StoreLookups& lookups, SandboxConfig& config) {
  config.default_command.clear();
  config.command = top.texts("Cmd");
  if (top.raw("Entrypoint").is_null()) {
    return;
  }
  const std::vector<std::string> words = top.texts("Entrypoint");
  config.entrypoint = words.empty() ? "" : words.front();
  if (!words.empty()) {
    config.entrypoint_args.assign(words.begin() + 1, words.end());
  } else if (config.command.empty()) {
    // Unlike [""], an empty list drops only the image's Entrypoint.
    config.command = lookups.image_cmd(config.image_name);
  }
}

void read_environment(JsonObject& top, SandboxConfig& config) {
  for (const std::string& entry : top.texts("Env")) {
    const Cut parts = cut(entry, '=');
    const std::string name(parts.before);
    if (parts.after) {
      config.environment[name] = *parts.after;
    } else {
      config.environment.erase(name);
      config.unset_environment.push_back(name);
    }
  }
}

SandboxConfig::Duration read_nanoseconds(JsonObject& object, std::string_view key) {
  const std::chrono::milliseconds time = object.nanoseconds(key);
  if (time.count() == 0) {
    return std::nullopt;
  }
  return fmt::format("{}ms", time.count());
}

void read_health_check(JsonObject check, SandboxConfig& config) {
  const std::vector<std::string> test = check.texts("Test");
  const std::string kind = test.empty() ? "" : test.front();
  if (kind == "NONE") {
    config.no_healthcheck = true;
    return;
  }
  if (kind == "CMD" && test.size() > 1) {
    config.health_argv.assign(test.begin() + 1, test.end());
  } else if (kind == "CMD-SHELL" && test.size() > 1 && !test[1].empty()) {
    // As in Docker, further words are the script's $0, $1 and so on.
    if (test.size() == 2) {
      config.health_cmd = test[1];
    } else {
      config.health_argv = {"/bin/sh", "-c"};
      config.health_argv.insert(config.health_argv.end(), test.begin() + 1, test.end());
    }
  } else if (!test.empty()) {
    check.refuse("Test", "give NONE, or CMD or CMD-SHELL and a command");
  }
  config.health_interval = read_nanoseconds(check, "Interval");
  config.health_timeout = read_nanoseconds(check, "Timeout");
  config.health_start_period = read_nanoseconds(check, "StartPeriod");
  config.health_start_interval = read_nanoseconds(check, "StartInterval");
  config.health_retries = unless_zero(check.integer("Retries"));
  check.refuse_unread();
}

void read_process(JsonObject& top, JsonObject& host, SandboxConfig& config) {
  config.hostname = top.text("Hostname");
  config.domainname = top.text("Domainname");
  config.user = top.text("User");
  config.working_dir = top.text("WorkingDir");
  config.terminal = top.flag("Tty");
  config.open_stdin = top.flag("OpenStdin");
  config.stop_signal = top.text("StopSignal");
  if (const auto seconds = top.optional_integer("StopTimeout")) {
    config.stop_timeout = std::to_string(std::max<std::int64_t>(*seconds, -1));
  }
  config.init = host.flag("Init");
  config.auto_remove = host.flag("AutoRemove");
  config.group_add = host.texts("GroupAdd");
  config.oom_score_adj = unless_zero(host.integer("OomScoreAdj"));
  config.ulimits = read_ulimits(host, "Ulimits");
}

/// Empty if the request names none.
std::string read_restart_policy(JsonObject policy) {
  std::string text = policy.text("Name");
  if (const std::int64_t retries = policy.integer("MaximumRetryCount"); retries != 0) {
    text += fmt::format(":{}", retries);
  }
  policy.refuse_unread();
  return text;
}

/// `target` is a config or an update, whose fields have the same names.
void read_changeable_limits(JsonObject& host, auto& target) {
  target.mem_limit = text_unless_zero(host.integer("Memory"));
  target.memswap_limit = text_unless_zero(host.integer("MemorySwap"));
  target.mem_reservation = text_unless_zero(host.integer("MemoryReservation"));
  target.cpus = unless_zero(static_cast<double>(host.integer("NanoCpus")) / 1e9);
  target.cpu_period = unless_zero(host.integer("CpuPeriod"));
  target.cpu_quota = unless_zero(host.integer("CpuQuota"));
  target.cpu_shares = unless_zero(host.integer("CpuShares"));
  target.cpuset_cpus = unless_zero(host.text("CpusetCpus"));
  target.cpuset_mems = unless_zero(host.text("CpusetMems"));

  // 0 asks that nothing be swapped, which is so with a memory limit that allows no swap.
  const std::int64_t swappiness = host.optional_integer("MemorySwappiness").value_or(-1);
  const bool has_no_swap =
      target.mem_limit && target.memswap_limit.value_or(*target.mem_limit) == target.mem_limit;
  if (swappiness != -1 && (swappiness != 0 || !has_no_swap)) {
    host.refuse("MemorySwappiness", "use Memory and MemorySwap");
  }
}

std::vector<std::string> read_throttles(JsonObject& host, std::string_view key) {
  std::vector<std::string> entries;
  for (JsonObject& device : host.objects(key)) {
    entries.push_back(fmt::format("{}:{}", device.text("Path"), device.integer("Rate")));
    device.refuse_unread();
  }
  return entries;
}

void read_limits(JsonObject& host, SandboxConfig& config) {
  read_changeable_limits(host, config);
  // Docker's command line sends 0 when the user has said nothing, so only -1 lifts Hutch's limit.
  config.pids_limit = unless_zero(host.integer("PidsLimit"));
  config.shm_size = text_unless_zero(host.integer("ShmSize"));
  config.device_read_bps = read_throttles(host, "BlkioDeviceReadBps");
  config.device_write_bps = read_throttles(host, "BlkioDeviceWriteBps");
  config.device_read_iops = read_throttles(host, "BlkioDeviceReadIOps");
  config.device_write_iops = read_throttles(host, "BlkioDeviceWriteIOps");
  JsonObject storage = host.object("StorageOpt");
  config.disk_limit = unless_zero(storage.text("size"));
  storage.refuse_unread();
}

/// The log has one form and one bound, so a request can only agree with them.
void check_log_config(JsonObject log) {
  log.require_one_of("Type", {"json-file", "local"},
                     "output always goes to the container's own log, so leave the driver out");
  JsonObject options = log.object("Config");
  const std::string size = options.text("max-size");
  const std::uint64_t files = parse_integer<std::uint16_t>(options.text("max-file"))
                                  .value_or(log.text("Type") == "local" ? 5 : 1);
  if (!size.empty() && size != "-1") {
    constexpr std::uint64_t most_logged = 16 << 20;
    const std::uint64_t bytes = in_context("max-size", [&] { return parse_size(size); });
    if (const std::uint64_t needed = (most_logged - 1) / std::max<std::uint64_t>(bytes, 1) + 1;
        files < needed) {
      options.refuse("max-size", fmt::format("the log always keeps the last 8 to 16 MiB, so leave "
                                             "it out, or set max-file to {}",
                                             needed));
    }
  }
  // These say how the log is written, which no reader can tell.
  options.ignore({"compress", "mode", "max-buffer-size"});
  options.refuse_unread();
  log.refuse_unread();
}

void read_security_options(JsonObject& host, NewContainer& container) {
  for (std::string& option : host.texts("SecurityOpt")) {
    constexpr std::size_t key_size = std::string_view("seccomp=").size();
    if (option.starts_with("seccomp=") || option.starts_with("seccomp:")) {
      const std::string value = option.substr(key_size);
      // The core would take any other value for the path of a file.
      if (value != "unconfined" && value != "builtin" && value != "browser") {
        if (container.seccomp_profile) {
          host.refuse("SecurityOpt", "it has two seccomp profiles");
        }
        container.seccomp_profile = make_memory_file("seccomp", value);
        option = "seccomp=" + proc_path(container.seccomp_profile);
      }
    }
    container.config.security_opt.push_back(std::move(option));
  }
}

void read_isolation(JsonObject& host, SandboxConfig& config) {
  config.privileged = host.flag("Privileged");
  config.read_only = host.flag("ReadonlyRootfs");
  config.cap_add = host.texts("CapAdd");
  config.cap_drop = host.texts("CapDrop");
  config.userns = host.text("UsernsMode");
  config.ipc = host.text("IpcMode");
  config.pid = host.text("PidMode");
  config.uts = host.text("UTSMode");
  config.cgroupns = host.text("CgroupnsMode");
  config.sysctls = host.text_map("Sysctls");
  for (JsonObject& device : host.objects("Devices")) {
    const std::string source = device.text("PathOnHost");
    const std::string target = unless_zero(device.text("PathInContainer")).value_or(source);
    const std::string access = unless_zero(device.text("CgroupPermissions")).value_or("rwm");
    config.devices.push_back(fmt::format("{}:{}:{}", source, target, access));
    device.refuse_unread();
  }
  // An empty list is a request too: it asks that no path be protected.
  for (const char* key : {"MaskedPaths", "ReadonlyPaths"}) {
    if (!host.raw(key).is_null()) {
      host.refuse(key, "the protected paths are fixed, and only Privileged has none");
    }
  }
  host.require_one_of("Runtime", {"runc", "hutch"}, "Hutch is the runtime");
  host.require_one_of("Isolation", {"default"}, "it is for Windows");
}

Json copy_fields(JsonObject& object, std::initializer_list<const char*> keys) {
  Json copy = Json::object();
  for (const char* key : keys) {
    if (const Json& value = object.raw(key);
        !value.empty() && (value.is_object() || !is_zero(value))) {
      copy[key] = value;
    }
  }
  return copy;
}

/// See `creation_request`.
std::string describe_request(JsonObject& top, JsonObject& host) {
  Json config = copy_fields(top, {"Volumes"});
  for (const char* key : {"AttachStdin", "AttachStdout", "AttachStderr", "StdinOnce"}) {
    config[key] = top.flag(key);
  }
  Json host_config =
      copy_fields(host, {"Binds", "Mounts", "Tmpfs", "VolumesFrom", "CapAdd", "CapDrop",
                         "SecurityOpt", "Devices", "ExtraHosts", "Dns", "DnsSearch", "DnsOptions",
                         "PublishAllPorts", "Annotations", "StorageOpt", "BlkioDeviceReadBps",
                         "BlkioDeviceWriteBps", "BlkioDeviceReadIOps", "BlkioDeviceWriteIOps"});
  if (const auto size = read_console_size(host)) {
    host_config["ConsoleSize"] = {size->rows, size->columns};
  }
  if (JsonObject log = host.object("LogConfig"); !is_zero(host.raw("LogConfig"))) {
    host_config["LogConfig"] = {{"Type", unless_zero(log.text("Type")).value_or("json-file")},
                                {"Config", log.text_map("Config")}};
  }
  return Json{{"Config", config}, {"HostConfig", host_config}}.dump();
}

}  // namespace

std::optional<TerminalSize> read_console_size(JsonObject& object) {
  const Json& size = object.raw("ConsoleSize");
  if (is_zero(size)) {
    return std::nullopt;
  }
  const auto fits = [](const Json& number) {
    return number.is_number_unsigned() && number.get<std::uint64_t>() <= UINT16_MAX;
  };
  if (!size.is_array() || size.size() != 2 || !std::ranges::all_of(size, fits)) {
    object.refuse("ConsoleSize", "give rows and columns, each of up to 65535");
  }
  return TerminalSize{size[0], size[1]};
}

std::vector<std::string> read_ulimits(JsonObject& object, std::string_view key) {
  std::vector<std::string> entries;
  for (JsonObject& limit : object.objects(key)) {
    entries.push_back(
        fmt::format("{}={}:{}", limit.text("Name"), limit.integer("Soft"), limit.integer("Hard")));
    limit.refuse_unread();
  }
  return entries;
}

NewContainer read_new_container(const Json& body, const StoreLookups& lookups) {
  JsonObject top(body);
  JsonObject host = top.object("HostConfig");
  NewContainer container;
  SandboxConfig& config = container.config;
  config.image_name = top.text("Image");
  if (config.image_name.empty()) {
    fail(ErrorCode::invalid_argument, "Image is missing");
  }
  config.image_tag.clear();
  // Clients pull when they are told that there is no such image.
  config.pull = "never";
  config.labels = top.text_map("Labels");
  config.restart = read_restart_policy(host.object("RestartPolicy"));
  read_command(top, lookups, config);
  read_environment(top, config);
  read_health_check(top.object("Healthcheck"), config);
  read_process(top, host, config);
  read_limits(host, config);
  read_isolation(host, config);
  read_security_options(host, container);
  read_mounts(top, host, config);
  read_networks(top, host, apply_labels(config), lookups, container);
  check_log_config(host.object("LogConfig"));
  config.annotations = host.text_map("Annotations");
  config.annotations[request_annotation] = describe_request(top, host);

  // dockerode and docker-java repeat the query and their credentials in the body. ArgsEscaped is
  // for Windows, and the client itself writes ContainerIDFile.
  top.ignore({"name", "platform", "authconfig", "ArgsEscaped"});
  host.ignore({"ContainerIDFile"});
  top.refuse_unread();
  host.refuse_unread();
  return container;
}

SandboxUpdate read_container_update(const Json& body) {
  JsonObject host(body);
  SandboxUpdate update{.pids_limit = host.optional_integer("PidsLimit"),
                       .restart = unless_zero(read_restart_policy(host.object("RestartPolicy")))};
  read_changeable_limits(host, update);
  host.refuse_unread();
  return update;
}

}  // namespace hutch::docker
