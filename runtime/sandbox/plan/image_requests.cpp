#include "runtime/sandbox/plan/image_requests.hpp"

#include <linux/openat2.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/root.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/digest.hpp"
#include "images/labels.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::sandbox {
namespace {

constexpr std::uint64_t default_shm_size = 64 << 20;
/// The VNC protocol ignores the rest of a longer password.
constexpr std::size_t vnc_password_length = 8;

bool asks_for_browser_profile(const Record& record) {
  const auto& labels = record.image_config.labels;
  const auto label = labels.find(images::label::seccomp);
  return record.settings.isolation.seccomp.empty() && label != labels.end() &&
         label->second == browser_seccomp;
}

/// Returns 0 if the user chose a size, or if the image's label is missing or invalid.
std::uint64_t requested_shm_size(const Record& record) {
  const auto& labels = record.image_config.labels;
  const auto label = labels.find(images::label::shm_size);
  try {
    return record.settings.shm_size == 0 && label != labels.end() ? parse_size(label->second) : 0;
  } catch (const Error&) {
    return 0;
  }
}

std::string random_password() {
  // These need no quoting in a URL, a shell or a list of options.
  constexpr std::string_view letters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  std::string password(vnc_password_length, ' ');
  for (char& letter : password) {
    letter = letters[parse_integer<std::uint64_t>(random_hex(16), 16).value() % letters.size()];
  }
  return password;
}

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

Isolation isolation_of(const Record& record) {
  Isolation isolation = record.settings.isolation;
  if (record.image_trusted && asks_for_browser_profile(record)) {
    isolation.seccomp = browser_seccomp;
  }
  return isolation;
}

std::uint64_t shm_size_of(const Record& record) {
  const std::uint64_t granted = record.image_trusted ? requested_shm_size(record) : 0;
  const std::uint64_t chosen = std::max(record.settings.shm_size, granted);
  return chosen != 0 ? chosen : default_shm_size;
}

std::vector<std::string> flags_for_unmet_requests(const Record& record) {
  std::vector<std::string> flags;
  if (!record.image_trusted && asks_for_browser_profile(record)) {
    flags.push_back(fmt::format("--security-opt seccomp={}", browser_seccomp));
  }
  if (const std::uint64_t size = requested_shm_size(record); size > shm_size_of(record)) {
    flags.push_back(fmt::format("--shm-size {}m", size >> 20));
  }
  return flags;
}

std::string choose_vnc_password(const Settings& settings, const images::RunConfig& image) {
  if (!image.labels.contains(images::label::desktop)) {
    return {};
  }
  const auto own = settings.environment.find(vnc_password_variable);
  if (own == settings.environment.end()) {
    return random_password();
  }
  const std::string& password = own->second;
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  if (password.empty() || password.size() > vnc_password_length ||
      !std::ranges::all_of(password, is_plain)) {
    fail(ErrorCode::invalid_argument,
         "{} must be 1 to {} printable ASCII characters, since VNC checks no more; leave it unset "
         "for a random one",
         vnc_password_variable, vnc_password_length);
  }
  return password;
}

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
    return is_at_or_below(entrypoint_path, mount.destination);
  };
  if (std::ranges::none_of(spec.mounts, covers) && has_outdated_entrypoint(layers)) {
    replace_file(directory.fd(), "hutch-desktop", entrypoint, Durability::cached, 0755);
    spec.mounts.push_back(
        {entrypoint_path, "bind", directory.path() + "/hutch-desktop", {"ro", "nosuid", "nodev"}});
  }
}

}  // namespace hutch::sandbox
