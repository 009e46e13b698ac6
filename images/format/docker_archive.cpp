#include "images/format/docker_archive.hpp"

#include "images/format/document.hpp"

namespace hutch::images {

std::vector<DockerArchiveImage> parse_docker_archive(std::string_view text) {
  return read_document(text, "manifest.json", [](const Json& json) {
    std::vector<DockerArchiveImage> images;
    for (const Json& image : json) {
      images.push_back({image.at("Config").get<std::string>(),
                        member_or_empty<std::vector<std::string>>(image, "RepoTags"),
                        member_or_empty<std::vector<std::string>>(image, "Layers")});
    }
    return images;
  });
}

std::string encode_docker_archive(const std::vector<DockerArchiveImage>& images) {
  Json json = Json::array();
  for (const DockerArchiveImage& image : images) {
    json.push_back(
        {{"Config", image.config_path}, {"RepoTags", image.names}, {"Layers", image.layer_paths}});
  }
  return json.dump();
}

}  // namespace hutch::images
