#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "images/digest.hpp"
#include "images/platform.hpp"

// Manifests and indexes, in OCI's form and in Docker's, which differ only in their media types.
namespace hutch::images {

namespace media_type {
inline constexpr std::string_view index = "application/vnd.oci.image.index.v1+json";
inline constexpr std::string_view manifest = "application/vnd.oci.image.manifest.v1+json";
inline constexpr std::string_view config = "application/vnd.oci.image.config.v1+json";
inline constexpr std::string_view layer = "application/vnd.oci.image.layer.v1.tar";
inline constexpr std::string_view gzip_layer = "application/vnd.oci.image.layer.v1.tar+gzip";
inline constexpr std::string_view docker_index =
    "application/vnd.docker.distribution.manifest.list.v2+json";
inline constexpr std::string_view docker_manifest =
    "application/vnd.docker.distribution.manifest.v2+json";
inline constexpr std::string_view docker_config = "application/vnd.docker.container.image.v1+json";
inline constexpr std::string_view docker_layer =
    "application/vnd.docker.image.rootfs.diff.tar.gzip";
}  // namespace media_type

struct Descriptor {
  std::string media_type;
  Digest digest;
  std::uint64_t size = 0;

  /// Throws unless `content` is what this describes.
  void verify(std::string_view content, std::string_view what) const;
  /// Call this before reading the content into memory.
  void require_at_most(std::uint64_t limit, std::string_view what) const;
};

/// Returns the path of a blob in an OCI layout.
std::string blob_path(const Digest& digest);

struct Manifest {
  Descriptor config;
  std::vector<Descriptor> layers;
};

struct IndexEntry {
  Descriptor target;
  std::optional<Platform> platform;
  /// In an OCI layout, this is a full image name, a tag alone, or empty.
  std::string name;

  /// Lower is better. Returns `std::nullopt` if it is for another platform.
  [[nodiscard]] std::optional<int> rank_for(const Platform& wanted) const;
};

/// An index without its attestations, signatures and other entries that are not images.
using Index = std::vector<IndexEntry>;

std::variant<Manifest, Index> parse_manifest(std::string_view text);
/// Takes what `parse_manifest` has accepted. Only OCI's forms may leave their media type out.
std::string media_type_of(std::string_view text);

enum class ManifestFormat { oci, docker };

std::string encode_manifest(const Manifest& manifest, ManifestFormat format = ManifestFormat::oci);
/// Sets the media types of the config and of the layers, which are all compressed with gzip.
std::string encode_gzip_manifest(Manifest manifest, ManifestFormat format);
/// The entries' names are canonical.
std::string encode_index(const Index& index);

/// Returns the content of a manifest or index, which need not be verified.
using FetchManifest = std::function<std::string(const Descriptor&)>;

/// Returns `top` if it is a manifest. Otherwise searches it and its nested indexes for `wanted`.
Manifest select_manifest(std::variant<Manifest, Index> top, const Platform& wanted,
                         const FetchManifest& fetch);

/// An image as the manifest.json of `docker save` lists it. Paths are within the archive.
struct DockerArchiveImage {
  std::string config_path;
  std::vector<std::string> names;
  std::vector<std::string> layer_paths;
};

std::vector<DockerArchiveImage> parse_docker_archive(std::string_view text);
std::string encode_docker_archive(const std::vector<DockerArchiveImage>& images);

}  // namespace hutch::images
