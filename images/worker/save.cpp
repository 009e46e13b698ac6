#include <map>
#include <set>
#include <span>

#include "images/format/manifest.hpp"
#include "images/reference.hpp"
#include "images/stream/tar_writer.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/layer_tar.hpp"

namespace hutch::images {
namespace {

/// Writes what Docker 25 does: an OCI layout with plain layers, and a manifest.json beside it.
/// The same images give the same bytes.
class Saver {
 public:
  Saver(const Context& context, BorrowedFd output) : context_(context), tar_(output) {
    write_file("oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
    for (const char* directory : {"blobs", "blobs/sha256"}) {
      tar_.add({directory, Metadata{S_IFDIR | 0755}});
    }
  }

  void add(const NamedImage& image) {
    const Found found = context_.finder.find(image.id.text());
    const std::string config = found.catalog->config(image.id);
    Manifest manifest{write_blob(media_type::config, config)};
    DockerArchiveImage& listed = docker_images_[image.id];
    listed.config_path = blob_path(image.id);
    listed.layer_paths.clear();
    const std::span diff_ids(found.record.diff_ids);
    for (std::size_t position = 0; position < diff_ids.size(); ++position) {
      manifest.layers.push_back(write_layer(*found.catalog, diff_ids.first(position + 1)));
      listed.layer_paths.push_back(blob_path(diff_ids[position]));
    }

    IndexEntry& entry = index_.emplace_back(
        IndexEntry{write_blob(media_type::manifest, encode_manifest(manifest))});
    // A name with a digest is of the registry's manifest, which this one is not.
    if (!image.name.empty() && !Reference::parse(image.name).digest) {
      entry.name = image.name;
      listed.names.push_back(Reference::parse(image.name).familiar());
    }
  }

  void finish() {
    std::vector<DockerArchiveImage> list;
    list.reserve(docker_images_.size());
    for (const auto& [id, image] : docker_images_) {
      list.push_back(image);
    }
    write_file("index.json", encode_index(index_));
    write_file("manifest.json", encode_docker_archive(list));
    tar_.finish();
  }

 private:
  static TarEntry file_entry(std::string path, std::uint64_t size) {
    return {.path = std::move(path), .metadata = Metadata{S_IFREG | 0644}, .size = size};
  }

  void write_file(std::string path, std::string_view content) {
    tar_.add(file_entry(std::move(path), content.size()), content);
  }

  Descriptor write_blob(std::string_view type, std::string_view content) {
    const Digest digest = Digest::of(content);
    if (written_.insert(digest).second) {
      write_file(blob_path(digest), content);
    }
    return {std::string(type), digest, content.size()};
  }

  /// Writes the last of `diff_ids`.
  Descriptor write_layer(const Catalog& catalog, std::span<const Digest> diff_ids) {
    const Digest& diff_id = diff_ids.back();
    const std::uint64_t size = catalog.tar_size(diff_id);
    if (written_.insert(diff_id).second) {
      tar_.add(file_entry(blob_path(diff_id), size), *open_layer_tar(context_, catalog, diff_ids));
    }
    return {std::string(media_type::layer), diff_id, size};
  }

  const Context& context_;
  TarWriter tar_;
  std::set<Digest> written_;
  Index index_;
  std::map<Digest, DockerArchiveImage> docker_images_;
};

}  // namespace

void save(const Context& context, const SaveJob& job, BorrowedFd output) {
  Saver saver(context, output);
  std::set<std::pair<Digest, std::string>> seen;
  for (const NamedImage& image : job.images) {
    if (seen.emplace(image.id, image.name).second) {
      saver.add(image);
    }
  }
  saver.finish();
}

}  // namespace hutch::images
