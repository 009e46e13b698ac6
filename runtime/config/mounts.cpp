#include "runtime/config/mounts.hpp"

#include "base/clean_path.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

std::string mount_point(std::string_view text) {
  std::string path = normal_guest_path(text);
  if (path == "/" || path == "/proc" || path.starts_with("/proc/")) {
    fail(ErrorCode::invalid_argument, "nothing can be mounted on / or in /proc");
  }
  return path;
}

/// Links are resolved now, and never at a later start.
std::string resolve_host_path(std::string_view path) {
  return read_link(current_directory,
                   proc_path(open_file(current_directory, std::string(path), O_PATH)));
}

bool is_access(std::string_view text) {
  return !text.empty() && text.find_first_not_of("rwm") == std::string_view::npos;
}

}  // namespace

std::string normal_guest_path(std::string_view path) {
  if (!path.starts_with('/')) {
    fail(ErrorCode::invalid_argument, "the sandbox's path {} must be absolute", quote(path));
  }
  return clean_path(path);
}

spec::Mount parse_bind(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() < 2 || fields.size() > 3) {
    fail(ErrorCode::invalid_argument, "expected HOST:GUEST or HOST:GUEST:ro");
  }
  if (!fields[0].starts_with('/') && !fields[0].starts_with('.')) {
    fail(ErrorCode::invalid_argument,
         "there are no named volumes; start the host's path with / or ./");
  }
  const std::string_view mode = fields.size() == 3 ? fields[2] : "rw";
  if (mode != "ro" && mode != "rw") {
    fail(ErrorCode::invalid_argument, "the mode {} is neither ro nor rw", quote(mode));
  }
  return {
      mount_point(fields[1]), "bind", resolve_host_path(fields[0]), {std::string(mode), "idmap"}};
}

spec::Mount parse_tmpfs(std::string_view text) {
  const auto [path, options] = cut(text, ':');
  spec::Mount mount{mount_point(path), "tmpfs", "", {"nosuid", "nodev", "noexec"}};
  for (const std::string_view option : split(options.value_or(""), ',')) {
    if (!option.empty()) {
      mount.options.emplace_back(option);
    }
  }
  return mount;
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
