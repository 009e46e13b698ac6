#include "runtime/config/mounts.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

struct MountList {
  const char* kind;
  std::vector<std::string> SandboxConfig::*texts;
  MountRequest (*parse)(std::string_view);

  [[nodiscard]] MountRequest parse_in_context(const std::string& text) const {
    return in_context(context_of(text), [&] { return parse(text); });
  }
  [[nodiscard]] std::string context_of(const std::string& text) const {
    return fmt::format("the {} {}", kind, quote(text));
  }
};

constexpr MountList volume_flags{"mount", &SandboxConfig::mounts, parse_volume_flag};
constexpr MountList mount_flags{"mount", &SandboxConfig::mount_specs, parse_mount_flag};
constexpr std::array mount_lists = {volume_flags, mount_flags,
                                    MountList{"tmpfs", &SandboxConfig::tmpfs, parse_tmpfs_flag}};

std::string resolve_host_path(std::string_view path) {
  return read_link(current_directory,
                   proc_path(open_file(current_directory, std::string(path), O_PATH)));
}

/// Resolves the part of `path` that exists.
std::string resolve_path_to_create(std::string_view path) {
  std::error_code error;
  std::filesystem::path resolved = std::filesystem::absolute(path, error);
  if (!error) {
    resolved = std::filesystem::weakly_canonical(resolved, error);
  }
  if (error) {
    throw system_error(error.value(), fmt::format("open {}", quote(path)));
  }
  return clean_path(resolved.native());
}

spec::Mount with_resolved_source(MountRequest request) {
  spec::Mount& mount = request.mount;
  if (mount.type == "bind") {
    const bool is_missing =
        request.creates_source && !try_open_file(current_directory, mount.source, O_PATH);
    mount.source =
        is_missing ? resolve_path_to_create(mount.source) : resolve_host_path(mount.source);
  }
  return std::move(mount);
}

/// A sandbox may be able to write along the path, and must not steer us with a link.
void create_without_links(const std::string& path) {
  Fd reached = open_file(current_directory, "/", O_PATH);
  for (const std::string_view part : split(std::string_view(path).substr(1), '/')) {
    const std::string name(part);
    if (!try_status_of(reached, name) && ::mkdirat(reached.get(), name.c_str(), 0755) < 0 &&
        errno != EEXIST) {
      fail_errno("create the directory {}", quote(path));
    }
    reached = Fd(
        check(::openat(reached.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
              "create the directory {}", quote(path)));
  }
}

bool is_access(std::string_view text) {
  return !text.empty() && text.find_first_not_of("rwm") == std::string_view::npos;
}

}  // namespace

std::vector<spec::Mount> parse_mounts(const SandboxConfig& config) {
  std::vector<spec::Mount> mounts;
  for (const MountList& list : mount_lists) {
    // Scripts that put their flags together from parts repeat some, and Docker allows that.
    const std::vector<std::string>& texts = config.*list.texts;
    for (const std::string& text : std::set(texts.begin(), texts.end())) {
      mounts.push_back(in_context(list.context_of(text),
                                  [&] { return with_resolved_source(list.parse(text)); }));
    }
  }
  for (const std::string& text : config.volumes_from) {
    in_context("the volumes from " + quote(text), [&] { (void)parse_volumes_from(text); });
  }
  std::ranges::sort(mounts, {}, &spec::Mount::destination);
  const auto twice = std::ranges::adjacent_find(mounts, {}, &spec::Mount::destination);
  if (twice != mounts.end()) {
    fail(ErrorCode::invalid_argument, "two mounts are on {}", quote(twice->destination));
  }
  return mounts;
}

void create_bind_sources(const std::vector<spec::Mount>& mounts) {
  for (const spec::Mount& mount : mounts) {
    if (mount.type == "bind" && !try_open_file(current_directory, mount.source, O_PATH)) {
      create_without_links(mount.source);
    }
  }
}

void make_bind_sources_absolute(const std::filesystem::path& directory, SandboxConfig& config) {
  for (const std::string& text : std::exchange(config.mounts, {})) {
    refuse_tilde(text);
    if (!text.starts_with('.')) {
      config.mounts.push_back(text);
      continue;
    }
    spec::Mount bind = volume_flags.parse_in_context(text).mount;
    bind.source = directory / bind.source;
    // -v has no way to write a colon in a path.
    if (bind.source.find(':') == std::string::npos) {
      config.mounts.push_back(directory / text);
    } else {
      config.mount_specs.push_back(bind_as_mount_flag(bind));
    }
  }
  for (std::string& text : config.mount_specs) {
    if (const std::string source = mount_flags.parse_in_context(text).mount.source;
        source.starts_with('.')) {
      text = with_mount_source(text, (directory / source).native());
    }
  }
}

void drop_replaced_mounts(const SandboxConfig& additions, SandboxConfig& config) {
  std::set<std::string> taken;
  for (const MountList& list : mount_lists) {
    for (const std::string& text : additions.*list.texts) {
      taken.insert(list.parse_in_context(text).mount.destination);
    }
  }
  for (const MountList& list : mount_lists) {
    std::erase_if(config.*list.texts, [&](const std::string& text) {
      return taken.contains(list.parse_in_context(text).mount.destination);
    });
  }
}

DeviceGrant parse_device(std::string_view text) {
  auto fields = split(text, ':');
  DeviceGrant grant;
  if (fields.size() > 1 && is_access(fields.back())) {
    grant.access = fields.back();
    fields.pop_back();
  }
  if (fields.size() > 2 || !fields.back().starts_with('/')) {
    fail(ErrorCode::invalid_argument, "expected HOST[:GUEST][:rwm], with absolute paths");
  }
  grant.guest_path = normal_guest_path(fields.back());
  if (!grant.guest_path.starts_with("/dev/")) {
    fail(ErrorCode::invalid_argument, "in the sandbox, a device must be below /dev");
  }
  grant.host_path = resolve_host_path(fields.front());
  return grant;
}

}  // namespace hutch::sandbox
