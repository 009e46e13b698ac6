#include "images/reference.hpp"

#include <algorithm>
#include <cstdint>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

namespace hutch::images {
namespace {

constexpr std::size_t longest_name = 255;
constexpr std::size_t longest_tag = 128;
constexpr std::string_view official_prefix = "library/";

bool is_lower_or_digit(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
}

bool consists_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(to_lower(text), [&](char letter) {
    return is_lower_or_digit(letter) || punctuation.find(letter) != std::string_view::npos;
  });
}

bool is_host_label(std::string_view label) {
  return consists_of(label, "-") && !label.starts_with('-') && !label.ends_with('-');
}

bool is_host(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) {
    return host.size() > 2 && host.find_first_not_of("0123456789abcdef:", 1) == host.size() - 1;
  }
  return std::ranges::all_of(split(host, '.'), is_host_label);
}

/// Runs of lower-case letters and digits, joined by ".", "_", "__" or dashes.
bool is_path_component(std::string_view text) {
  if (text.empty() || !is_lower_or_digit(text.front()) || !is_lower_or_digit(text.back())) {
    return false;
  }
  std::string separator;
  for (const char letter : text) {
    if (!is_lower_or_digit(letter)) {
      separator += letter;
    } else if (separator == "." || separator == "_" || separator == "__" ||
               separator.find_first_not_of('-') == std::string::npos) {
      separator.clear();
    } else {
      return false;
    }
  }
  return true;
}

bool is_tag(std::string_view tag) {
  return tag.size() <= longest_tag && consists_of(tag, "_.-") && !tag.starts_with('.') &&
         !tag.starts_with('-');
}

/// Docker's rule for telling "host/app" from "user/app".
bool names_a_registry(std::string_view first_component) {
  return first_component == "localhost" ||
         first_component.find_first_of(".:") != std::string_view::npos;
}

/// Takes ":TAG" off the end of `name`. A colon before the last slash belongs to the registry's
/// port.
std::string_view take_tag(std::string_view& name) {
  const std::size_t colon = name.find_last_of(":/");
  if (colon == std::string_view::npos || name[colon] != ':') {
    return "latest";
  }
  const std::string_view tag = name.substr(colon + 1);
  name = name.substr(0, colon);
  return tag;
}

Reference parse_parts(std::string_view text) {
  auto [name, digest] = cut(text, '@');
  const std::string_view tag = take_tag(name);
  if (!is_tag(tag)) {
    fail(ErrorCode::invalid_argument,
         "a tag is up to {} letters, digits, '_', '.' and '-', and starts with neither of the last "
         "two",
         longest_tag);
  }
  if (Digest::try_from_hex(name)) {
    fail(ErrorCode::invalid_argument, "64 hex digits would pass for an image id");
  }

  Reference reference{.registry = std::string(docker_hub), .repository = std::string(name)};
  if (const auto [first, rest] = cut(name, '/'); rest && names_a_registry(first)) {
    reference = {.registry = canonical_registry(first), .repository = std::string(*rest)};
  }
  if (!std::ranges::all_of(split(reference.repository, '/'), is_path_component)) {
    fail(ErrorCode::invalid_argument,
         "a repository is lower-case letters and digits, joined by '/', '.', '_' or '-'");
  }
  if (reference.registry == docker_hub && reference.repository.find('/') == std::string::npos) {
    reference.repository.insert(0, official_prefix);
  }
  if (reference.registry.size() + 1 + reference.repository.size() > longest_name) {
    fail(ErrorCode::invalid_argument, "it is longer than {} characters", longest_name);
  }
  if (digest) {
    reference.digest = Digest::parse(*digest);
  } else {
    reference.tag = tag;
  }
  return reference;
}

std::string version_suffix(const Reference& reference) {
  return reference.digest ? "@" + reference.digest->text() : ":" + reference.tag;
}

}  // namespace

Reference Reference::parse(std::string_view text) {
  try {
    return parse_parts(text);
  } catch (const Error& error) {
    throw with_context(fmt::format("{} is not an image name", quote(text.substr(0, 512))), error);
  }
}

std::optional<Reference> Reference::try_parse(std::string_view text) {
  try {
    return parse_parts(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string Reference::canonical() const {
  return registry + "/" + repository + version_suffix(*this);
}

std::string Reference::familiar() const {
  return familiar_repository() + version_suffix(*this);
}

std::string Reference::familiar_repository() const {
  const auto [first, rest] = cut(repository, '/');
  if (registry != docker_hub || names_a_registry(first)) {
    return registry + "/" + repository;
  }
  const bool official = repository.starts_with(official_prefix) && !cut(*rest, '/').after &&
                        !Digest::try_from_hex(*rest);
  return official ? std::string(*rest) : repository;
}

bool Reference::is_built_in() const {
  return registry == docker_hub && repository == "library/hutch";
}

std::string canonical_name(std::string_view reference) {
  return Reference::parse(reference).canonical();
}

std::string canonical_tag(std::string_view reference) {
  const Reference parsed = Reference::parse(reference);
  if (parsed.digest) {
    fail(ErrorCode::invalid_argument, "cannot give an image the digest {}; use NAME[:TAG]",
         quote(reference));
  }
  return parsed.canonical();
}

bool is_docker_hub(std::string_view host) {
  return host == docker_hub || host == "index.docker.io" || host == "registry-1.docker.io";
}

std::string canonical_registry(std::string_view text) {
  const Url url = Url::parse(text).value_or(Url());
  if (url.userinfo) {
    fail(ErrorCode::invalid_argument, "the URL of a registry must not hold a user or password");
  }
  const std::string registry = url.is_http() ? url.host_and_port() : to_lower(text);
  const auto [host, port] = split_host_and_port(registry);
  if (!is_host(host) || (port && !parse_integer<std::uint16_t>(*port))) {
    fail(ErrorCode::invalid_argument, "{} is not a registry; expected HOST[:PORT]", quote(text));
  }
  return is_docker_hub(registry) ? std::string(docker_hub) : registry;
}

}  // namespace hutch::images
