#include "runtime/host/apparmor.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "images/digest.hpp"
#include "runtime/security/labels.hpp"

namespace hutch::host {
namespace {

constexpr std::string_view rootless_template =
#include "packaging/apparmor/hutch.in.inc"
    ;
constexpr std::string_view sandbox_profile =
#include "packaging/apparmor/hutch-sandbox.inc"
    ;

/// AppArmor reads a path as a pattern, with variables.
std::string as_literal_pattern(std::string_view path) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
  std::string pattern;
  for (const char byte : path) {
    pattern += plain.find(byte) != std::string_view::npos
                   ? std::string(1, byte)
                   : fmt::format("\\{:03o}", static_cast<unsigned char>(byte));
  }
  return pattern;
}

std::string fill_in(std::string text, std::string_view blank, std::string_view value) {
  for (std::size_t at = 0; (at = text.find(blank, at)) != std::string::npos; at += value.size()) {
    text.replace(at, blank.size(), value);
  }
  return text;
}

/// The indented lines can be pasted as they are, which those of a here-document could not.
std::string install_profile(std::string_view name, std::string_view profile) {
  std::string commands = "  printf '%s\\n' \\\n";
  for (const std::string_view line : split(profile, '\n')) {
    if (!line.empty() && !line.starts_with('#')) {
      commands += fmt::format("    '{}' \\\n", line);
    }
  }
  return fmt::format(
      "{0}    | sudo tee /etc/apparmor.d/{1}\n"
      "  sudo apparmor_parser --replace /etc/apparmor.d/{1}",
      commands, name);
}

}  // namespace

std::string install_rootless_profile(std::string_view program) {
  // Each installation has a profile of its own, so that none replaces another's.
  const std::string name = "hutch-" + images::Digest::of(program).hex().substr(0, 8);
  const std::string named = fill_in(std::string(rootless_template), "@hutch_profile_name@", name);
  return install_profile(name,
                         fill_in(named, "@hutch_profile_programs@", as_literal_pattern(program)));
}

std::string install_sandbox_profile() {
  return install_profile(security::user_namespace_profile, sandbox_profile);
}

}  // namespace hutch::host
