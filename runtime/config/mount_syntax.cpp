#include "runtime/config/mount_syntax.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <initializer_list>
#include <map>
#include <optional>
#include <utility>

#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/workspace/volume.hpp"

namespace hutch::sandbox {
namespace {

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, word) > 0;
}

std::string mount_point(std::string_view text) {
  std::string path = normal_guest_path(text);
  if (path == "/" || path == "/proc" || path.starts_with("/proc/")) {
    fail(ErrorCode::invalid_argument, "nothing can be mounted on / or in /proc");
  }
  return path;
}

bool is_host_path(std::string_view source) {
  return source.starts_with('/') || source.starts_with('.');
}

spec::Mount bind_of(std::string_view source, std::string_view destination, bool read_only) {
  if (!is_host_path(source)) {
    fail(ErrorCode::invalid_argument, "a bind needs a source that starts with / or ./");
  }
  return {
      mount_point(destination), "bind", std::string(source), {read_only ? "ro" : "rw", "idmap"}};
}

spec::Mount volume_of(std::string_view name, std::string_view destination, bool read_only) {
  if (!name.empty()) {
    try {
      workspace::check_volume_name(name);
    } catch (const Error& error) {
      throw with_advice(error, "a path of the host needs a bind, and starts with / or ./");
    }
  }
  return {mount_point(destination), "volume", std::string(name), {read_only ? "ro" : "rw"}};
}

spec::Mount tmpfs_of(std::string_view destination) {
  return {mount_point(destination), "tmpfs", "", {"nosuid", "nodev", "noexec"}};
}

/// Returns false if `word` names no propagation.
bool accept_propagation(std::string_view word) {
  if (is_any_of(word, {"shared", "rshared", "slave", "rslave"})) {
    fail(ErrorCode::unsupported,
         "the propagation {} is not supported, since a sandbox shares no mount events with the "
         "host; mount what it needs before it starts",
         quote(word));
  }
  return is_any_of(word, {"private", "rprivate"});
}

/// These tune Docker Desktop's file sharing, and mean nothing on Linux.
bool is_consistency(std::string_view word) {
  return is_any_of(word, {"consistent", "cached", "delegated"});
}

struct ShortOptions {
  std::optional<bool> read_only;
  bool nocopy = false;
};

ShortOptions parse_short_options(std::string_view text) {
  ShortOptions options;
  for (const std::string_view word : split(text, ',')) {
    if (word == "ro" || word == "rw") {
      if (std::exchange(options.read_only, word == "ro").has_value()) {
        fail(ErrorCode::invalid_argument, "give only one of ro and rw");
      }
    } else if (word == mount_option::nocopy) {
      options.nocopy = true;
    } else if (!is_any_of(word, {"z", "Z"}) && !is_consistency(word) && !accept_propagation(word)) {
      // A sandbox has no SELinux label of its own, so z and Z have nothing to relabel.
      fail(ErrorCode::invalid_argument, "{} is not an option such as ro, rw, nocopy or z",
           quote(word));
    }
  }
  return options;
}

/// The keys of one --mount. Each is taken by the type that it belongs to, and any that is left over
/// is an error.
class MountFields {
 public:
  explicit MountFields(std::string_view text) {
    for (const std::string& field : split_csv(text)) {
      const Cut parts = cut(field, '=');
      values_[canonical_key(parts.before)].emplace_back(parts.after);
    }
  }

  std::vector<std::string> take_all(const std::string& key) {
    std::vector<std::string> all;
    for (const std::optional<std::string>& value : values_[key]) {
      if (!value) {
        fail(ErrorCode::invalid_argument, "{} needs a value", key);
      }
      all.push_back(*value);
    }
    values_.erase(key);
    return all;
  }

  /// The last value counts.
  std::string take(const std::string& key, const char* otherwise = "") {
    const std::vector<std::string> all = take_all(key);
    return all.empty() ? otherwise : all.back();
  }

  bool take_flag(const std::string& key) {
    const auto given = values_.extract(key);
    const std::string value = given ? to_lower(given.mapped().back().value_or("true")) : "false";
    if (!is_any_of(value, {"1", "t", "true", "0", "f", "false"})) {
      fail(ErrorCode::invalid_argument, "{} must be true or false", key);
    }
    return is_any_of(value, {"1", "t", "true"});
  }

  void require_none_left(std::string_view type) const {
    if (!values_.empty()) {
      fail(ErrorCode::invalid_argument, "a mount of the type {} has no option {}", type,
           quote(values_.begin()->first));
    }
  }

 private:
  static std::string canonical_key(std::string_view written) {
    const std::string key = to_lower(written);
    if (key == "dst" || key == "destination") {
      return "target";
    }
    if (key == "src") {
      return "source";
    }
    return key == "ro" ? "readonly" : key;
  }

  std::map<std::string, std::vector<std::optional<std::string>>> values_;
};

MountRequest read_bind_fields(MountFields& fields, std::string_view target, bool read_only) {
  spec::Mount mount = bind_of(fields.take("source"), target, read_only);
  if (const std::string propagation = to_lower(fields.take("bind-propagation", "rprivate"));
      !accept_propagation(propagation)) {
    fail(ErrorCode::invalid_argument, "{} is not a propagation", quote(propagation));
  }
  const std::string recursion = fields.take("bind-recursive", "enabled");
  if (!is_any_of(recursion, {"enabled", "readonly", "disabled"})) {
    fail(ErrorCode::unsupported,
         "bind-recursive must be enabled, readonly or disabled; to write below a read-only bind, "
         "add another there");
  }
  if (recursion == "readonly" && !read_only) {
    fail(ErrorCode::invalid_argument, "bind-recursive=readonly needs the option readonly");
  }
  if (fields.take_flag("bind-nonrecursive") || recursion == "disabled") {
    mount.options.emplace_back(mount_option::nonrecursive);
  }
  return {std::move(mount), fields.take_flag("bind-create-src")};
}

std::string parse_subpath(const std::string& text) {
  if (text.starts_with('/') || std::ranges::count(split(text, '/'), "..") > 0) {
    fail(ErrorCode::invalid_argument, "volume-subpath must be a relative path without '..'");
  }
  return clean_path(text).substr(1);
}

spec::Mount read_volume_fields(MountFields& fields, std::string_view target, bool read_only) {
  spec::Mount mount = volume_of(fields.take("source"), target, read_only);
  workspace::check_volume_driver(fields.take("volume-driver"),
                                 !fields.take_all("volume-opt").empty());
  if (fields.take_flag("volume-nocopy")) {
    mount.options.emplace_back(mount_option::nocopy);
  }
  if (const std::string subpath = parse_subpath(fields.take("volume-subpath")); !subpath.empty()) {
    if (mount.source.empty()) {
      fail(ErrorCode::invalid_argument, "volume-subpath needs the name of a volume");
    }
    mount.options.push_back(std::string(mount_option::subpath) + subpath);
  }
  for (const std::string& label : fields.take_all("volume-label")) {
    mount.options.push_back(std::string(mount_option::label) + label);
  }
  if (const std::vector<std::string> choices = fields.take_all("fork"); !choices.empty()) {
    if (choices.back() != "share" || mount.source.empty()) {
      fail(ErrorCode::invalid_argument, "fork must be 'share', and needs the name of a volume");
    }
    mount.options.emplace_back(mount_option::fork_share);
  }
  return mount;
}

spec::Mount read_tmpfs_fields(MountFields& fields, std::string_view target, bool read_only) {
  spec::Mount mount = tmpfs_of(target);
  if (!fields.take("source").empty()) {
    fail(ErrorCode::invalid_argument, "a tmpfs has no source");
  }
  // To the kernel a size of 0 means no limit, and to Docker the default one.
  if (const std::uint64_t size =
          in_context("tmpfs-size", [&] { return parse_size(fields.take("tmpfs-size", "0")); });
      size != 0) {
    mount.options.push_back(fmt::format("size={}", size));
  }
  const auto mode = parse_integer<mode_t>(fields.take("tmpfs-mode", "0"), 8);
  if (!mode || *mode > ALLPERMS) {
    fail(ErrorCode::invalid_argument, "tmpfs-mode must be an octal mode, such as 1770");
  }
  if (*mode != 0) {
    mount.options.push_back(fmt::format("mode={:o}", *mode));
  }
  if (read_only) {
    mount.options.emplace_back("ro");
  }
  return mount;
}

std::string quoted_field(std::string_view key, std::string_view value) {
  std::string field = fmt::format("\"{}=", key);
  for (const char letter : value) {
    field.append(letter == '"' ? 2 : 1, letter);
  }
  return field + '"';
}

}  // namespace

bool has_option(const spec::Mount& mount, std::string_view option) {
  return std::ranges::count(mount.options, option) > 0;
}

std::vector<std::string> option_values(const spec::Mount& mount, std::string_view prefix) {
  std::vector<std::string> values;
  for (const std::string& option : mount.options) {
    if (option.starts_with(prefix)) {
      values.push_back(option.substr(prefix.size()));
    }
  }
  return values;
}

bool is_read_only(const spec::Mount& mount) {
  const auto last =
      std::find_if(mount.options.rbegin(), mount.options.rend(),
                   [](const std::string& option) { return option == "ro" || option == "rw"; });
  return last != mount.options.rend() && *last == "ro";
}

MountRequest parse_volume_flag(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() == 1) {
    return {volume_of("", text, false)};
  }
  if (fields.size() > 3 || fields[0].empty()) {
    fail(ErrorCode::invalid_argument, "expected [HOST:|NAME:]GUEST[:OPTIONS]");
  }
  const ShortOptions options = fields.size() == 3 ? parse_short_options(fields[2]) : ShortOptions{};
  const bool read_only = options.read_only.value_or(false);
  if (is_host_path(fields[0])) {
    if (options.nocopy) {
      fail(ErrorCode::invalid_argument, "nocopy is for volumes, and nothing is copied to a bind");
    }
    return {bind_of(fields[0], fields[1], read_only), true};
  }
  spec::Mount mount = volume_of(fields[0], fields[1], read_only);
  if (options.nocopy) {
    mount.options.emplace_back(mount_option::nocopy);
  }
  return {std::move(mount)};
}

MountRequest parse_mount_flag(std::string_view text) {
  MountFields fields(text);
  const std::string type = to_lower(fields.take("type", "volume"));
  const std::string target = fields.take("target");
  const bool read_only = fields.take_flag("readonly");
  if (target.empty()) {
    fail(ErrorCode::invalid_argument, "it needs a target=");
  }
  if (const std::string word = to_lower(fields.take("consistency", "default"));
      word != "default" && !is_consistency(word)) {
    fail(ErrorCode::invalid_argument, "{} is not a consistency", quote(word));
  }
  MountRequest request;
  if (type == "bind") {
    request = read_bind_fields(fields, target, read_only);
  } else if (type == "volume") {
    request.mount = read_volume_fields(fields, target, read_only);
  } else if (type == "tmpfs") {
    request.mount = read_tmpfs_fields(fields, target, read_only);
  } else {
    fail(ErrorCode::unsupported, "the type {} is not supported; choose bind, volume or tmpfs",
         quote(type));
  }
  fields.require_none_left(type);
  return request;
}

MountRequest parse_tmpfs_flag(std::string_view text) {
  const auto [path, options] = cut(text, ':');
  spec::Mount mount = tmpfs_of(path);
  for (const std::string_view option : split(options.value_or(""), ',')) {
    if (!option.empty()) {
      mount.options.emplace_back(option);
    }
  }
  return {std::move(mount)};
}

std::string with_mount_source(std::string_view text, std::string_view source) {
  return fmt::format("{},{}", text, quoted_field("source", source));
}

std::string bind_as_mount_flag(const spec::Mount& bind) {
  return fmt::format("type=bind,{},{},bind-create-src{}", quoted_field("source", bind.source),
                     quoted_field("target", bind.destination),
                     is_read_only(bind) ? ",readonly" : "");
}

VolumesFrom parse_volumes_from(std::string_view text) {
  const Cut parts = cut(text, ':');
  const ShortOptions options = parts.after ? parse_short_options(*parts.after) : ShortOptions{};
  if (parts.before.empty() || options.nocopy) {
    fail(ErrorCode::invalid_argument, "expected ID, ID:ro or ID:rw");
  }
  return {std::string(parts.before), options.read_only.value_or(false)};
}

std::string normal_guest_path(std::string_view path) {
  if (!path.starts_with('/')) {
    fail(ErrorCode::invalid_argument, "the sandbox's path {} must be absolute", quote(path));
  }
  return clean_path(path);
}

}  // namespace hutch::sandbox
