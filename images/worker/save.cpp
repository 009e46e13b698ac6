#include <map>
#include <set>

#include "base/files.hpp"
#include "images/confined/decompressor.hpp"
#include "images/format/manifest.hpp"
#include "images/reference.hpp"
#include "images/stream/hasher.hpp"
#include "images/stream/tar_writer.hpp"
#include "images/worker/handlers.hpp"

namespace hutch::images {
namespace {

/// Keeps each chunk in memory of our own, where no other process can change it.
class CopiedSource final : public Source {
 public:
  explicit CopiedSource(Source& input) : input_(input) {}
  std::string_view next() override { return chunk_ = input_.next(); }

 private:
  Source& input_;
  std::string chunk_;
};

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
    for (const Digest& diff_id : found.record.diff_ids) {
      manifest.layers.push_back(write_layer(*found.catalog, diff_id));
      listed.layer_paths.push_back(blob_path(diff_id));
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

  Descriptor write_layer(const Catalog& catalog, const Digest& diff_id) {
    const std::uint64_t size = catalog.tar_size(diff_id);
    if (written_.insert(diff_id).second) {
      FileSource archive(open_file(catalog.fd(), path_in(area::archives, diff_id), O_RDONLY));
      ConfinedDecompressor decompressed(context_.launcher, archive);
      Hasher hasher;
      CopiedSource copied(decompressed);
      ObservedSource hashed(copied, [&](std::string_view chunk) { hasher.add(chunk); });
      tar_.add(file_entry(blob_path(diff_id), size), hashed);
      hasher.finish().require(diff_id, "a layer in the store");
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
