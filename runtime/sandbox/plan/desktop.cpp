#include "runtime/sandbox/plan/desktop.hpp"

#include <linux/openat2.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/root.hpp"
#include "images/digest.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::sandbox {
namespace {

constexpr const char* listen_variable = "DESKTOP_LISTEN";
constexpr const char* entrypoint_path = "/usr/local/bin/hutch-desktop";
constexpr std::string_view entrypoint =
#include "images/recipes/browser/desktop.sh.inc"
    ;

/// The Entrypoint that Hutch 0.1 put in hutch:browser. It listens on every address, whatever it is
/// told, and stays in a store and in derived images until they are built again.
constexpr std::string_view outdated_entrypoint =
    "4a0924fa89e21c0b44df47f738e11485245b20f651e347ee56699415882012a3";

/// `layers` has the lowest first.
bool has_outdated_entrypoint(std::vector<std::string> layers) {
  constexpr off_t largest_script = 64 << 10;
  std::ranges::reverse(layers);
  for (const std::string& layer : layers) {
    if (const Fd file = open_resolving(Root::at(layer).fd(), entrypoint_path, O_PATH | O_NOFOLLOW,
                                       0, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS)) {
      const struct stat status = status_of(file);
      return S_ISREG(status.st_mode) && status.st_size <= largest_script &&
             images::Digest::of(read_file(current_directory, proc_path(file))).hex() ==
                 outdated_entrypoint;
    }
  }
  return false;
}

}  // namespace

void keep_desktop_on_loopback(const Directory& directory, const Record& record, spec::Spec& spec) {
  const Settings& settings = record.settings;
  if (record.vnc_password.empty() || settings.network_mode() != NetworkMode::host) {
    return;
  }
  // Only the user's value counts, because an image must not be able to expose more.
  if (!settings.environment.contains(listen_variable)) {
    set_variables(spec.process.env, {fmt::format("{}=loopback", listen_variable)});
  }

  std::vector<std::string> layers = spec.root.overlay->layers;
  layers.push_back(directory.path() + "/upper");
  const auto covers = [](const spec::Mount& mount) {
    return fmt::format("{}/", entrypoint_path).starts_with(mount.destination + "/");
  };
  if (std::ranges::none_of(spec.mounts, covers) && has_outdated_entrypoint(layers)) {
    replace_file(directory.fd(), "hutch-desktop", entrypoint, Durability::cached, 0755);
    spec.mounts.push_back(
        {entrypoint_path, "bind", directory.path() + "/hutch-desktop", {"ro", "nosuid", "nodev"}});
  }
}

}  // namespace hutch::sandbox
