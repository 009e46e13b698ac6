#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hutch::images {

/// An image as the manifest.json of `docker save` lists it. Paths are within the archive.
struct DockerArchiveImage {
  std::string config_path;
  std::vector<std::string> names;
  std::vector<std::string> layer_paths;
};

std::vector<DockerArchiveImage> parse_docker_archive(std::string_view text);
std::string encode_docker_archive(const std::vector<DockerArchiveImage>& images);

}  // namespace hutch::images
