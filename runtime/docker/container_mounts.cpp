#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/docker/container_config.hpp"

namespace hutch::docker {
namespace {

/// Builds the text of one --mount. Each field is quoted, so no value can add another.
class MountText {
 public:
  /// Leaves out an empty value.
  void add(std::string_view key, std::string_view value) {
    if (value.empty()) {
      return;
    }
    text_ += fmt::format("{}\"{}=", text_.empty() ? "" : ",", key);
    for (const char letter : value) {
      text_.append(letter == '"' ? 2 : 1, letter);
    }
    text_ += '"';
  }
  void add_flag(std::string_view key, bool is_set) { add(key, is_set ? "true" : ""); }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void read_bind_options(JsonObject options, MountText& text) {
  text.add("bind-propagation", options.text("Propagation"));
  text.add_flag("bind-nonrecursive", options.flag("NonRecursive"));
  text.add_flag("bind-create-src", options.flag("CreateMountpoint"));
  text.add("bind-recursive", options.flag("ReadOnlyForceRecursive") ? "readonly" : "");
  options.refuse_unread();
}

void read_volume_options(JsonObject options, MountText& text) {
  text.add_flag("volume-nocopy", options.flag("NoCopy"));
  text.add("volume-subpath", options.text("Subpath"));
  for (const auto& [name, value] : options.text_map("Labels")) {
    text.add("volume-label", fmt::format("{}={}", name, value));
  }
  JsonObject driver = options.object("DriverConfig");
  text.add("volume-driver", driver.text("Name"));
  driver.refuse_unread();
  options.refuse_unread();
}

void read_tmpfs_options(JsonObject options, MountText& text) {
  if (const std::int64_t size = options.integer("SizeBytes"); size != 0) {
    text.add("tmpfs-size", std::to_string(size));
  }
  if (const std::int64_t mode = options.integer("Mode"); mode != 0) {
    text.add("tmpfs-mode", fmt::format("{:o}", mode));
  }
  options.refuse_unread();
}

/// The core would start such a path at the server's directory, which no client knows.
void refuse_relative_source(const JsonObject& object, std::string_view key,
                            std::string_view source) {
  if (source.starts_with('.')) {
    object.refuse(key, fmt::format("{} must start with / or with a volume's name", quote(source)));
  }
}

std::string read_mount(JsonObject& mount) {
  refuse_relative_source(mount, "Source", mount.text("Source"));
  MountText text;
  text.add("type", mount.text("Type"));
  text.add("source", mount.text("Source"));
  text.add("target", mount.text("Target"));
  text.add_flag("readonly", mount.flag("ReadOnly"));
  text.add("consistency", mount.text("Consistency"));
  read_bind_options(mount.object("BindOptions"), text);
  read_volume_options(mount.object("VolumeOptions"), text);
  read_tmpfs_options(mount.object("TmpfsOptions"), text);
  mount.refuse_unread();
  return text.text();
}

/// Two spellings of one directory give the same result.
std::string comparable_target(std::string_view path) {
  return (std::filesystem::path(path) / "").lexically_normal();
}

}  // namespace

void read_mounts(JsonObject& top, JsonObject& host, SandboxConfig& config) {
  host.require_one_of("VolumeDriver", {"local"}, "mount the storage on the host, and bind it");
  std::set<std::string> targets;
  config.volumes_from = host.texts("VolumesFrom");
  config.mounts = host.texts("Binds");
  for (const std::string& bind : config.mounts) {
    refuse_relative_source(host, "Binds", bind);
    targets.insert(comparable_target(cut(cut(bind, ':').after.value_or(bind), ':').before));
  }
  for (JsonObject& mount : host.objects("Mounts")) {
    config.mount_specs.push_back(read_mount(mount));
    targets.insert(comparable_target(mount.text("Target")));
  }
  for (const auto& [target, options] : host.text_map("Tmpfs")) {
    if (target.find(':') != std::string::npos) {
      host.refuse("Tmpfs", "a path with a colon needs Mounts");
    }
    config.tmpfs.push_back(fmt::format("{}:{}", target, options));
    targets.insert(comparable_target(target));
  }
  // Clients list the targets of their binds here too. Only the others get an anonymous volume.
  for (const auto& volume : top.object_map("Volumes")) {
    if (targets.insert(comparable_target(volume.first)).second) {
      MountText text;
      text.add("target", volume.first);
      config.mount_specs.push_back(text.text());
    }
  }
}

}  // namespace hutch::docker
