#include <net/if.h>
#include <sys/mount.h>
#include <sys/personality.h>

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/container/mount_options.hpp"
#include "runtime/oci/config/sections.hpp"

namespace hutch::oci {
namespace {

constexpr auto device_types =
    std::to_array<Named<char>>({{"b", 'b'}, {"c", 'c'}, {"p", 'p'}, {"u", 'c'}});
constexpr auto personalities =
    std::to_array<Named<unsigned>>({{"LINUX", PER_LINUX}, {"LINUX32", PER_LINUX32}});

spec::Namespaces read_namespaces(const Field& field) {
  spec::Namespaces namespaces{.created = 0};
  for (const Field& item : field.items()) {
    const std::string name = item["type"].required().text();
    const auto* kind = std::ranges::find(namespace_kinds, name, &NamespaceKind::name);
    if (kind == namespace_kinds.end()) {
      item["type"].refuse(quote(name) + " is not a kind of namespace");
    }
    if (namespaces.has(kind->flag)) {
      item["type"].refuse(quote(name) + " is listed twice");
    }
    if (item["path"].text().empty()) {
      namespaces.created |= kind->flag;
    } else {
      namespaces.joined[kind->flag] = item["path"].absolute_path();
    }
  }
  return namespaces;
}

/// A namespace that is joined already has its maps. Engines list them anyway, and they are ignored.
void read_user_namespace(const Field& section, spec::Spec& spec) {
  const spec::UserNamespace user{read_mappings(section["uidMappings"]),
                                 read_mappings(section["gidMappings"])};
  const spec::Attributes& process = spec.process.attributes;
  for (const auto& [name, map, own] : {std::tuple("uidMappings", &user.uids, process.uid),
                                       std::tuple("gidMappings", &user.gids, process.gid)}) {
    const auto is_usable = [id = own](const IdExtent& extent) {
      return extent.inside == 0 || (id >= extent.inside && id - extent.inside < extent.count);
    };
    if (!map->empty() && !spec.namespaces.has(CLONE_NEWUSER)) {
      section[name].refuse("it needs a user namespace");
    }
    if (spec.namespaces.creates(CLONE_NEWUSER) && std::ranges::none_of(*map, is_usable)) {
      section[name].refuse("a new user namespace needs a mapping for the id in process.user");
    }
  }
  if (spec.namespaces.creates(CLONE_NEWUSER)) {
    spec.user_namespace = user;
    spec.namespaces.created &= ~CLONE_NEWUSER;
  }
}

void read_clocks(const Field& field, spec::Namespaces& namespaces) {
  for (const auto& [clock, offset] : field.members()) {
    if (!namespaces.creates(CLONE_NEWTIME)) {
      field.refuse("it needs a new time namespace");
    }
    if (clock != "monotonic" && clock != "boottime") {
      offset.refuse("only monotonic and boottime can be offset");
    }
    namespaces.clock_offsets +=
        fmt::format("{} {} {}\n", clock, offset["secs"].number<std::int64_t>(),
                    offset["nanosecs"].number<unsigned>(0, 999'999'999));
  }
}

spec::Device read_device(const Field& field) {
  spec::Device device{.path = clean_path(field["path"].absolute_path()),
                      .type = field["type"].one_of(device_types),
                      .gid = field["gid"].number<gid_t>(),
                      .uid = field["uid"].number<uid_t>()};
  if (device.type != 'p') {
    device.major = field["major"].required().number<unsigned>(0, (1 << 12) - 1);
    device.minor = field["minor"].required().number<unsigned>(0, (1 << 20) - 1);
  }
  // Engines include the bits of the file's type in the mode.
  if (const Field mode = field["fileMode"]) {
    device.permissions = mode.number<unsigned>() & 07777;
  }
  return device;
}

/// If dots come first they are the separators, and a slash stands for a dot, as in sysctl.d(5).
std::string sysctl_path(std::string name, const Field& field) {
  const std::size_t first = name.find_first_of("./");
  if (first != std::string::npos && name[first] == '.') {
    std::ranges::transform(name, name.begin(), [](char c) {
      return c == '.' ? '/' : c == '/' ? '.' : c;
    });
  }
  if (clean_path(name) != "/" + name) {
    field.refuse("it is not the name of a sysctl");
  }
  return name;
}

std::vector<std::string> read_paths(const Field& field) {
  std::vector<std::string> paths;
  for (const Field& item : field.items()) {
    paths.push_back(item.absolute_path());
  }
  return paths;
}

void read_personality(const Field& field, spec::Attributes& attributes) {
  if (field) {
    attributes.personality = field["domain"].one_of(personalities);
  }
  if (!field["flags"].items().empty()) {
    field["flags"].refuse("the specification defines none");
  }
}

spec::MemoryPolicy read_memory_policy(const Field& field) {
  spec::MemoryPolicy policy{field["mode"].one_of(memory_policy_modes),
                            read_bit_mask(field["nodes"], "nodes")};
  const std::string mode = field["mode"].text();
  const bool takes_nodes = mode != "MPOL_DEFAULT" && mode != "MPOL_LOCAL";
  if (mode != "MPOL_PREFERRED" && takes_nodes == policy.node_mask.empty()) {
    field["nodes"].refuse(mode + (takes_nodes ? " needs some" : " takes none"));
  }
  for (const Field& flag : field["flags"].items()) {
    policy.mode |= flag.one_of(memory_policy_flags);
  }
  return policy;
}

/// The kernel finds a bad name only after it has moved the interface.
void check_interface_name(const std::string& name, const Field& field) {
  const Cut parts = cut(name, '%');
  const bool bad_template = parts.after && (!parts.after->starts_with('d') ||
                                            parts.after->find('%') != std::string_view::npos);
  if (name.size() >= IFNAMSIZ || name == "." || name == ".." || bad_template ||
      name.find_first_of("/: \t\n\v\f\r") != std::string::npos) {
    field.refuse(quote(name) + " cannot be the name of an interface");
  }
}

std::map<std::string, std::string> read_net_devices(const Field& field) {
  std::map<std::string, std::string> names;
  for (const auto& [name, device] : field.members()) {
    check_interface_name(names[name] = device["name"].text(), device);
  }
  return names;
}

unsigned long read_propagation(const Field& field) {
  const std::string name = field.text();
  const unsigned long propagation = container::parse_propagation(name);
  if (!name.empty() && propagation == 0) {
    field.refuse("expected shared, slave, private or unbindable");
  }
  return propagation & ~std::uint64_t{MS_REC};
}

}  // namespace

IdMap read_mappings(const Field& mappings) {
  IdMap map;
  for (const Field& item : mappings.items()) {
    map.push_back({item["containerID"].required().number<uid_t>(),
                   item["hostID"].required().number<uid_t>(),
                   item["size"].required().number<uid_t>(1)});
  }
  return map;
}

void read_linux(const Field& section, Config& config) {
  spec::Spec& spec = config.spec;
  if (const Field rdt = section["intelRdt"]) {
    rdt.refuse("it is not supported");
  }
  spec.namespaces = read_namespaces(section["namespaces"]);
  read_user_namespace(section, spec);
  read_clocks(section["timeOffsets"], spec.namespaces);
  for (const Field& device : section["devices"].items()) {
    spec.devices.push_back(read_device(device));
  }
  for (const auto& [name, value] : section["sysctl"].members()) {
    spec.sysctls[sysctl_path(name, value)] = value.text();
  }
  spec.masked_paths = read_paths(section["maskedPaths"]);
  spec.read_only_paths = read_paths(section["readonlyPaths"]);
  spec.root.propagation = read_propagation(section["rootfsPropagation"]);
  read_personality(section["personality"], spec.process.attributes);
  if (const Field policy = section["memoryPolicy"]) {
    spec.process.attributes.memory_policy = read_memory_policy(policy);
  }
  config.net_devices = read_net_devices(section["netDevices"]);
  if (const Field seccomp = section["seccomp"]) {
    read_seccomp(seccomp, config);
  }
  config.resources = read_resources(section["resources"]);
  if (config.zero_pids_is_unset && config.resources.tuning.pids == 0) {
    config.resources.tuning.pids.reset();
  }
  config.mount_label = section["mountLabel"].text();
  config.cgroups_path = section["cgroupsPath"].text();
  if (std::ranges::count(split(config.cgroups_path, '/'), "..") > 0 ||
      (!config.cgroups_path.empty() && clean_path(config.cgroups_path) == "/")) {
    section["cgroupsPath"].refuse("it must lead down to a cgroup of the container's own");
  }
}

}  // namespace hutch::oci
