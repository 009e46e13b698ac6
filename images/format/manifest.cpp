#include "images/format/manifest.hpp"

#include <algorithm>
#include <climits>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "images/format/document.hpp"
#include "images/limits.hpp"
#include "images/reference.hpp"

namespace hutch::images {
namespace {

constexpr const char* full_name_annotation = "io.containerd.image.name";
constexpr const char* tag_annotation = "org.opencontainers.image.ref.name";

Descriptor read_descriptor(const Json& json) {
  if (!json.at("size").is_number_unsigned()) {
    fail(ErrorCode::invalid_argument, "a size is not a number of bytes");
  }
  return {member_or_empty(json, "mediaType"), Digest::parse(json.at("digest").get<std::string>()),
          json.at("size").get<std::uint64_t>()};
}

Json write_descriptor(const Descriptor& descriptor) {
  return {{"mediaType", descriptor.media_type},
          {"digest", descriptor.digest.text()},
          {"size", descriptor.size}};
}

bool is_image_config(std::string_view type) {
  return type == media_type::config || type == media_type::docker_config;
}

Manifest read_manifest(const Json& json) {
  Manifest manifest{read_descriptor(json.at("config"))};
  if (!is_image_config(manifest.config.media_type)) {
    fail(ErrorCode::unsupported, "it describes a {}, not a container image",
         quote(manifest.config.media_type));
  }
  manifest.config.require_at_most(limits::config_size, "the config");
  for (const Json& element : member(json, "layers")) {
    const Descriptor& layer = manifest.layers.emplace_back(read_descriptor(element));
    layer.require_at_most(limits::layer_size, "a layer");
    if (layer.media_type.ends_with("+encrypted")) {
      fail(ErrorCode::unsupported, "its layers are encrypted; decrypt them with 'skopeo copy'");
    }
  }
  return manifest;
}

bool leads_to_image(const Json& entry) {
  const std::string type = member_or_empty(entry, "mediaType");
  const std::string artifact = member_or_empty(entry, "artifactType");
  return (type == media_type::manifest || type == media_type::docker_manifest ||
          type == media_type::index || type == media_type::docker_index) &&
         (artifact.empty() || is_image_config(artifact)) &&
         member(member(entry, "annotations"), "vnd.docker.reference.type").is_null() &&
         member(member(entry, "platform"), "os") != "unknown";
}

IndexEntry read_index_entry(const Json& json) {
  IndexEntry entry{read_descriptor(json)};
  if (const Json& platform = member(json, "platform"); !platform.is_null()) {
    entry.platform = Platform::normalized(member_or_empty(platform, "os"),
                                          member_or_empty(platform, "architecture"),
                                          member_or_empty(platform, "variant"));
  }
  const Json& annotations = member(json, "annotations");
  entry.name = member_or_empty(annotations, full_name_annotation);
  if (entry.name.empty()) {
    entry.name = member_or_empty(annotations, tag_annotation);
  }
  return entry;
}

std::variant<Manifest, Index> read_manifest_or_index(const Json& json) {
  if (json.at("schemaVersion") != 2) {
    fail(ErrorCode::unsupported, "only schema version 2 is read; convert it with 'skopeo copy'");
  }
  if (!json.contains("manifests")) {
    return read_manifest(json);
  }
  // Otherwise one digest could mean different images to different tools.
  if (json.contains("config") || json.contains("layers")) {
    fail(ErrorCode::invalid_argument, "it is both an index and a manifest");
  }
  Index index;
  for (const Json& entry : json.at("manifests")) {
    if (leads_to_image(entry)) {
      index.push_back(read_index_entry(entry));
    }
  }
  return index;
}

class Selection {
 public:
  Selection(const Platform& wanted, const FetchManifest& fetch) : wanted_(wanted), fetch_(fetch) {}

  std::optional<Manifest> search(std::variant<Manifest, Index> document) {
    if (auto* manifest = std::get_if<Manifest>(&document)) {
      return std::move(*manifest);
    }
    Index& index = std::get<Index>(document);
    std::ranges::stable_sort(index, {}, [&](const auto& entry) { return entry.rank_for(wanted_); });
    for (const IndexEntry& entry : index) {
      if (!entry.rank_for(wanted_)) {
        others_.insert(printable(entry.platform->text()));
      } else if (auto manifest = search(load(entry.target))) {
        return manifest;
      }
    }
    return std::nullopt;
  }

  [[noreturn]] void fail_unmatched() const {
    if (others_.empty()) {
      fail(ErrorCode::not_found, "its index lists no image");
    }
    fail(ErrorCode::not_found, "it has no image for {}; choose one of {} with --platform",
         wanted_.text(), join(std::vector(others_.begin(), others_.end()), ", ").substr(0, 512));
  }

 private:
  std::variant<Manifest, Index> load(const Descriptor& descriptor) {
    if (--documents_left_ < 0) {
      fail(ErrorCode::invalid_argument, "it has more than the limit of {} nested indexes",
           limits::documents);
    }
    descriptor.require_at_most(limits::manifest_size, "the manifest");
    const std::string content = fetch_(descriptor);
    descriptor.verify(content, "the manifest");
    return parse_manifest(content);
  }

  const Platform& wanted_;
  const FetchManifest& fetch_;
  int documents_left_ = limits::documents;
  std::set<std::string> others_;
};

}  // namespace

void Descriptor::verify(std::string_view content, std::string_view what) const {
  Digest::of(content).require(digest, what);
  if (content.size() != size) {
    fail(ErrorCode::invalid_argument, "{} has {} bytes, not {}", what, content.size(), size);
  }
}

void Descriptor::require_at_most(std::uint64_t limit, std::string_view what) const {
  if (size > limit) {
    fail(ErrorCode::invalid_argument, "{} has {}, which is more than the limit of {}", what,
         format_size(size), format_size(limit));
  }
}

std::string blob_path(const Digest& digest) {
  return "blobs/sha256/" + digest.hex();
}

std::optional<int> IndexEntry::rank_for(const Platform& wanted) const {
  return platform ? wanted.distance_to(*platform) : INT_MAX;
}

std::variant<Manifest, Index> parse_manifest(std::string_view text) {
  return read_document(text, "the manifest", read_manifest_or_index);
}

std::string media_type_of(std::string_view text) {
  return read_document(text, "the manifest", [](const Json& json) {
    const std::string type = member_or_empty(json, "mediaType");
    const std::string_view usual =
        json.contains("manifests") ? media_type::index : media_type::manifest;
    return type.empty() ? std::string(usual) : type;
  });
}

std::string encode_manifest(const Manifest& manifest, ManifestFormat format) {
  const bool is_oci = format == ManifestFormat::oci;
  Json layers = Json::array();
  std::ranges::transform(manifest.layers, std::back_inserter(layers), write_descriptor);
  return Json{{"schemaVersion", 2},
              {"mediaType", is_oci ? media_type::manifest : media_type::docker_manifest},
              {"config", write_descriptor(manifest.config)},
              {"layers", layers}}
      .dump();
}

std::string encode_gzip_manifest(Manifest manifest, ManifestFormat format) {
  const bool is_oci = format == ManifestFormat::oci;
  manifest.config.media_type = is_oci ? media_type::config : media_type::docker_config;
  for (Descriptor& layer : manifest.layers) {
    layer.media_type = is_oci ? media_type::gzip_layer : media_type::docker_layer;
  }
  return encode_manifest(manifest, format);
}

std::string encode_index(const Index& index) {
  Json entries = Json::array();
  for (const IndexEntry& entry : index) {
    Json& json = entries.emplace_back(write_descriptor(entry.target));
    if (!entry.name.empty()) {
      json["annotations"] = {{full_name_annotation, entry.name},
                             {tag_annotation, Reference::parse(entry.name).tag}};
    }
  }
  return Json{{"schemaVersion", 2}, {"mediaType", media_type::index}, {"manifests", entries}}
      .dump();
}

Manifest select_manifest(std::variant<Manifest, Index> top, const Platform& wanted,
                         const FetchManifest& fetch) {
  Selection selection(wanted, fetch);
  std::optional<Manifest> manifest = selection.search(std::move(top));
  if (!manifest) {
    selection.fail_unmatched();
  }
  return std::move(*manifest);
}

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
