#include "runtime/oci/config/config.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/container/dev.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/oci/config/sections.hpp"

namespace hutch::oci {
namespace {

/// Returns the minor version.
unsigned read_version(const Field& field) {
  const std::string version = field.required().text();
  const auto numbers = split(std::string_view(version).substr(0, version.find_first_of("-+")), '.');
  const auto is_number = [](std::string_view text) {
    return parse_integer<unsigned>(text).has_value();
  };
  if (numbers.size() != 3 || !std::ranges::all_of(numbers, is_number)) {
    field.refuse(quote(version) + " is not a version, as in 1.3.0");
  }
  if (numbers[0] != "1") {
    field.refuse("only version 1 of the specification is supported");
  }
  return parse_integer<unsigned>(numbers[1]).value_or(0);
}

std::string in_bundle(const Field& field, const std::string& bundle) {
  const std::string path = field.required().text();
  if (path.empty()) {
    field.refuse("it is empty");
  }
  return path.starts_with('/') ? path : fmt::format("{}/{}", bundle, path);
}

bool has_option(const spec::Mount& mount, std::string_view option) {
  const auto matches = [&](std::string_view given) {
    return given == option || (given.starts_with('r') && given.substr(1) == option);
  };
  return std::ranges::any_of(mount.options, matches);
}

void read_mount_mappings(const Field& field, const spec::Spec& spec, spec::Mount& mount) {
  mount.uids = read_mappings(field["uidMappings"]);
  mount.gids = read_mappings(field["gidMappings"]);
  if (mount.uids.empty() != mount.gids.empty()) {
    field.refuse("uidMappings and gidMappings go together");
  }
  if (!mount.uids.empty() && !has_option(mount, "idmap")) {
    mount.options.emplace_back("idmap");
  }
  if (mount.uids.empty() && has_option(mount, "idmap") && !spec.user_namespace &&
      !spec.namespaces.has(CLONE_NEWUSER)) {
    field["options"].refuse("idmap needs uidMappings and gidMappings, or a user namespace");
  }
}

/// Splits options as mount(8) does: at each comma that is not in quotes.
std::vector<std::string> read_options(const Field& field) {
  std::vector<std::string> options;
  for (const std::string& text : field.texts()) {
    options.emplace_back();
    bool quoted = false;
    for (const char character : text) {
      if (character == '"') {
        quoted = !quoted;
      } else if (character == ',' && !quoted) {
        options.emplace_back();
      } else {
        options.back() += character;
      }
    }
  }
  std::erase(options, "");
  return options;
}

/// Engines leave a tmpfs's options on the bind that replaces it. Any other is a mistake.
void check_bind_parameters(const Field& field, const container::MountOptions& options,
                           Config& config) {
  constexpr std::array<std::string_view, 4> left_over = {"gid", "mode", "size", "uid"};
  for (const std::string& parameter : options.parameters) {
    const std::string reason = fmt::format("a bind cannot have {}", quote(parameter));
    if (std::ranges::count(left_over, cut(parameter, '=').before) == 0) {
      field.refuse(reason);
    }
    config.warnings.push_back(fmt::format("{}: {}", field.path(), reason));
  }
}

spec::Mount read_mount(const Field& field, const std::string& bundle, Config& config) {
  spec::Mount mount{.destination = clean_path(field["destination"].required().text()),
                    .type = field["type"].text(),
                    .source = field["source"].text(),
                    .options = read_options(field["options"])};
  if (has_option(mount, "bind")) {
    mount.type = "bind";
  }
  const container::MountOptions options = container::parse_mount_options(mount);
  if (mount.type == "bind" && !options.remounts) {
    mount.source = in_bundle(field["source"], bundle);
  } else if (mount.type.empty() && !options.remounts) {
    field["type"].refuse("it is missing, and the options name no bind");
  }
  if (mount.type == "bind") {
    check_bind_parameters(field["options"], options, config);
  }
  if (options.copies_up && mount.type != "tmpfs") {
    field["options"].refuse("tmpcopyup is for a tmpfs");
  }
  read_mount_mappings(field, config.spec, mount);
  return mount;
}

/// Skips a device that a mount replaces, and all of them if /dev is a bind.
void add_default_devices(spec::Spec& spec) {
  for (const spec::Device& device : container::default_devices()) {
    const auto replaces = [&](const spec::Mount& mount) {
      return mount.destination == device.path ||
             (mount.destination == "/dev" && mount.type == "bind");
    };
    if (std::ranges::none_of(spec.mounts, replaces) &&
        std::ranges::count(spec.devices, device.path, &spec::Device::path) == 0) {
      spec.devices.push_back(device);
    }
  }
  std::erase_if(spec.devices,
                [](const spec::Device& device) { return device.path == "/dev/ptmx"; });
}

Hook read_hook(const Field& field) {
  Hook hook{field.path(), field["path"].absolute_path(), field["args"].texts()};
  if (const Field environment = field["env"]) {
    hook.env = environment.texts();
  }
  if (hook.args.empty()) {
    hook.args = {hook.path};
  }
  if (const Field timeout = field["timeout"]) {
    hook.timeout = std::chrono::seconds(timeout.number<int>(1));
  }
  return hook;
}

}  // namespace

Config parse_config(std::string_view text, const std::string& bundle) {
  const Field top = Field::parse(text).required();
  Config config;
  config.zero_pids_is_unset = read_version(top["ociVersion"]) < 3;
  spec::Spec& spec = config.spec;
  spec.lists_mounts_in_order = true;
  spec.root = {in_bundle(top["root"].required()["path"], bundle), top["root"]["readonly"].flag()};
  spec.hostname = top["hostname"].text();
  spec.domain_name = top["domainname"].text();
  read_process(top["process"], config);
  read_linux(top["linux"], config);
  for (const Field& mount : top["mounts"].items()) {
    spec.mounts.push_back(read_mount(mount, bundle, config));
  }
  add_default_devices(spec);
  for (std::size_t stage = 0; stage < hook_names.size(); ++stage) {
    for (const Field& hook : top["hooks"][hook_names[stage]].items()) {
      config.hooks[static_cast<HookStage>(stage)].push_back(read_hook(hook));
    }
  }
  for (const auto& [key, value] : top["annotations"].members()) {
    config.annotations[key] = value.text();
  }
  // This is crun's annotation, which podman sets for --group-add keep-groups.
  const Field keeps_groups = top["annotations"]["run.oci.keep_original_groups"];
  spec.process.attributes.keeps_groups = keeps_groups && keeps_groups.text() != "0";
  return config;
}

void parse_process(std::string_view text, Config& config) {
  read_process(Field::parse(text, "process").required(), config);
}

Resources parse_resources(std::string_view text) {
  return read_resources(Field::parse(text, "linux.resources"));
}

}  // namespace hutch::oci
