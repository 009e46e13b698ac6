#include "runtime/sandbox/plan/image_requests.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "images/labels.hpp"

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

}  // namespace hutch::sandbox
