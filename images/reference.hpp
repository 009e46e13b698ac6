#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "images/digest.hpp"

namespace hutch::images {

inline constexpr std::string_view docker_hub = "docker.io";

/// [HOST[:PORT]/]REPOSITORY[:TAG][@DIGEST], with Docker's defaults filled in.
struct Reference {
  std::string registry;
  std::string repository;
  /// Empty if there is a digest, which overrides it.
  std::string tag;
  std::optional<Digest> digest;

  static Reference parse(std::string_view text);
  static std::optional<Reference> try_parse(std::string_view text);

  /// Returns a name such as "docker.io/library/ubuntu:latest".
  [[nodiscard]] std::string canonical() const;
  /// These two return the short forms that Docker shows, such as "ubuntu:latest" and "ubuntu".
  [[nodiscard]] std::string familiar() const;
  [[nodiscard]] std::string familiar_repository() const;
  /// "hutch:..." is built from a recipe, and never pulled.
  [[nodiscard]] bool is_built_in() const;
};

/// Throws for an invalid name. All spellings of one name give the same string.
std::string canonical_name(std::string_view reference);
/// Like `canonical_name`, but refuses a digest, since only a registry can assign one.
std::string canonical_tag(std::string_view reference);
/// Recognises all of Docker Hub's host names.
bool is_docker_hub(std::string_view host);
/// Validates "HOST[:PORT]", and returns one name for all of Docker Hub's. As in `docker login`,
/// `text` may also be an HTTP or HTTPS URL, whose path is ignored.
std::string canonical_registry(std::string_view text);

}  // namespace hutch::images
