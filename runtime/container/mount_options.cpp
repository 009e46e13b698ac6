#include "runtime/container/mount_options.hpp"

#include <sys/mount.h>

#include <algorithm>
#include <array>

namespace hutch::container {
namespace {

struct Flag {
  std::string_view on;
  std::string_view off;
  std::uint64_t attribute;
  /// The ways to record access times exclude each other.
  std::uint64_t mask = attribute;
};

constexpr std::array known_flags = {
    Flag{"ro", "rw", MOUNT_ATTR_RDONLY},
    Flag{"nosuid", "suid", MOUNT_ATTR_NOSUID},
    Flag{"nodev", "dev", MOUNT_ATTR_NODEV},
    Flag{"noexec", "exec", MOUNT_ATTR_NOEXEC},
    Flag{"nodiratime", "diratime", MOUNT_ATTR_NODIRATIME},
    Flag{"nosymfollow", "symfollow", MOUNT_ATTR_NOSYMFOLLOW},
    Flag{"noatime", "atime", MOUNT_ATTR_NOATIME, MOUNT_ATTR__ATIME},
    Flag{"relatime", "norelatime", MOUNT_ATTR_RELATIME, MOUNT_ATTR__ATIME},
    Flag{"strictatime", "nostrictatime", MOUNT_ATTR_STRICTATIME, MOUNT_ATTR__ATIME},
};

constexpr auto propagations =
    std::to_array<std::pair<std::string_view, unsigned long>>({{"private", MS_PRIVATE},
                                                               {"shared", MS_SHARED},
                                                               {"slave", MS_SLAVE},
                                                               {"unbindable", MS_UNBINDABLE}});

/// The kernel takes these for any filesystem.
constexpr std::array generic_parameters = {"async", "dirsync",    "lazytime", "mand",
                                           "sync",  "nolazytime", "nomand"};
/// The mount API that we use has no flags for the last four, and leaves them to each filesystem.
constexpr std::array without_effect = {"defaults", "iversion", "noiversion", "loud", "silent"};

bool parse_flag(std::string_view option, AttributeChange& change) {
  const auto* flag = std::ranges::find_if(
      known_flags, [&](const Flag& known) { return option == known.on || option == known.off; });
  if (flag == known_flags.end()) {
    return false;
  }
  if (option == flag->on) {
    change.set = (change.set & ~flag->mask) | flag->attribute;
  } else if ((change.set & flag->mask) == flag->attribute) {
    change.set &= ~flag->mask;
  }
  change.clear |= flag->mask;
  return true;
}

/// Returns false if the option is not one of the specification's, and so is for the filesystem.
bool parse_operation(std::string_view option, MountOptions& parsed) {
  const MountScope scope = option.starts_with('r') ? MountScope::tree : MountScope::top;
  if (option == "bind" || option == "rbind") {
    parsed.bound = std::max(parsed.bound, scope);
  } else if (option == "idmap" || option == "ridmap") {
    parsed.id_mapped = scope;
  } else if (option == "tmpcopyup") {
    parsed.copies_up = true;
  } else if (option == "dest-nofollow") {
    parsed.covers_link = true;
  } else if (option == "remount") {
    parsed.remounts = true;
  } else if (const unsigned long propagation = parse_propagation(option); propagation != 0) {
    parsed.propagation.push_back(propagation);
  } else {
    return std::ranges::count(without_effect, option) > 0 ||
           (scope == MountScope::tree && parse_flag(option.substr(1), parsed.tree));
  }
  return true;
}

/// After "rw,ro" the flag is in both `set` and `clear`, and setting it wins.
void resolve_conflicts(AttributeChange& change) {
  change.clear &= ~change.set | MOUNT_ATTR__ATIME;
}

}  // namespace

bool MountOptions::read_only() const {
  return ((top.set | tree.set) & MOUNT_ATTR_RDONLY) != 0;
}

MountOptions parse_mount_options(const spec::Mount& mount) {
  MountOptions parsed;
  for (const std::string& option : mount.options) {
    if (!parse_flag(option, parsed.top) && !parse_operation(option, parsed)) {
      parsed.parameters.push_back(option);
    }
  }
  resolve_conflicts(parsed.top);
  resolve_conflicts(parsed.tree);
  if (!parsed.remounts) {
    // Engines put "rw" on every volume, and do not mean to make a read-only source writable.
    parsed.top.clear &= ~std::uint64_t{MOUNT_ATTR_RDONLY};
  }
  return parsed;
}

std::vector<std::string> known_mount_options() {
  std::vector<std::string> names = {"dest-nofollow", "remount", "tmpcopyup"};
  const auto add_both_forms = [&](std::string_view name) {
    names.emplace_back(name);
    names.push_back(std::string("r").append(name));
  };
  for (const Flag& flag : known_flags) {
    add_both_forms(flag.on);
    add_both_forms(flag.off);
  }
  for (const auto& propagation : propagations) {
    add_both_forms(propagation.first);
  }
  add_both_forms("bind");
  add_both_forms("idmap");
  names.insert(names.end(), generic_parameters.begin(), generic_parameters.end());
  names.insert(names.end(), without_effect.begin(), without_effect.end());
  std::ranges::sort(names);
  return names;
}

unsigned long parse_propagation(std::string_view name) {
  const bool recursive = name.starts_with('r');
  for (const auto& [known, flag] : propagations) {
    if (name.substr(recursive ? 1 : 0) == known) {
      return recursive ? flag | MS_REC : flag;
    }
  }
  return 0;
}

}  // namespace hutch::container
