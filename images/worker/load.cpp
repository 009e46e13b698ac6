#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "images/format/config.hpp"
#include "images/format/manifest.hpp"
#include "images/limits.hpp"
#include "images/reference.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/image_files.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {
namespace {

constexpr const char* layout_index = "index.json";
constexpr const char* docker_index = "manifest.json";

class Loader {
 public:
  Loader(const Context& context, const LoadJob& job, Fd input)
      : context_(context),
        job_(job),
        platform_(Platform::parse(job.options.platform)),
        transaction_(context),
        files_(ImageFiles::open(std::move(input), transaction_, context)) {}

  std::vector<NamedImage> run() {
    // Since version 25, Docker writes both. Its own list is the complete one, but only the
    // layout's can offer a choice of platforms.
    const bool is_layout = files_->try_open_file(layout_index) != nullptr;
    if (files_->try_open_file(docker_index) && (!is_layout || job_.options.platform.empty())) {
      load_docker_archive();
    } else if (is_layout) {
      load_layout();
    } else {
      fail(ErrorCode::invalid_argument,
           "it has neither the index.json of an OCI layout nor the manifest.json of 'docker save'; "
           "for a root filesystem, use 'hutch import'");
    }
    if (images_.empty()) {
      fail(ErrorCode::invalid_argument, "it holds no image");
    }
    rename_if_asked();
    transaction_.publish(images_);
    return images_;
  }

 private:
  void load_docker_archive() {
    const std::string list = files_->read_file(docker_index, limits::manifest_size);
    for (const DockerArchiveImage& image : parse_docker_archive(list)) {
      const std::string config = files_->read_file(image.config_path, limits::config_size);
      // The digest in the file's name is the only check that there is.
      const std::string file_name = split_path(image.config_path).name;
      const std::string_view stem = cut(file_name, '.').before;
      if (const auto named = Digest::try_from_hex(cut(stem, ':').after.value_or(stem))) {
        Digest::of(config).require(*named, "the config");
      }
      const Digest id = add_image(config, image.layer_paths.size(), [&](std::size_t position) {
        auto file = files_->open_file(image.layer_paths[position]);
        const std::uint64_t size = file->bytes_left();
        return Blob{.source = std::move(file), .size = size};
      });
      for (const std::string& name :
           image.names.empty() ? std::vector<std::string>(1) : image.names) {
        images_.push_back({id, full_name(name)});
      }
    }
  }

  void load_layout() {
    const auto top = parse_manifest(files_->read_file(layout_index, limits::manifest_size));
    const Index* index = std::get_if<Index>(&top);
    if (index == nullptr) {
      fail(ErrorCode::invalid_argument, "its index.json is not an index");
    }
    for (IndexEntry entry : *index) {
      if (!has_better_platform(entry, *index)) {
        // An image that is the only one of its name is loaded whatever its platform.
        entry.platform.reset();
        images_.push_back({load_manifest(entry), full_name(entry.name)});
      }
    }
  }

  [[nodiscard]] bool has_better_platform(const IndexEntry& entry, const Index& index) const {
    const auto rank = entry.rank_for(platform_);
    return entry.platform && std::ranges::any_of(index, [&](const IndexEntry& other) {
             const auto others_rank = other.rank_for(platform_);
             return other.name == entry.name && others_rank && (!rank || others_rank < rank);
           });
  }

  Digest load_manifest(const IndexEntry& entry) {
    const Manifest manifest = select_manifest(Index{entry}, platform_, [&](const auto& descriptor) {
      return files_->read_file(blob_path(descriptor.digest), limits::manifest_size);
    });
    const std::string config =
        files_->read_file(blob_path(manifest.config.digest), limits::config_size);
    manifest.config.verify(config, "the config");
    return add_image(config, manifest.layers.size(), [&](std::size_t position) {
      const Descriptor& layer = manifest.layers[position];
      return Blob{files_->open_file(blob_path(layer.digest)), layer.digest, layer.size};
    });
  }

  Digest add_image(const std::string& config, std::size_t layers,
                   const Transaction::OpenLayer& open) {
    const Record record = parse_config(config);
    require_layer_count(record, layers);
    require_platform(record, job_.options.platform, context_.warnings);
    HUTCH_DEBUG("read the config {}, with {} layers", record.id.brief(), layers);
    return transaction_.add_image(config, open);
  }

  /// As in podman, a layout's bare tag goes with the name of its file.
  [[nodiscard]] std::string full_name(const std::string& name) const {
    if (name.empty() || !job_.options.name.empty()) {
      return {};
    }
    const bool bare_tag = name.find_first_of("/:") == std::string::npos;
    const auto parsed =
        Reference::try_parse(bare_tag ? job_.default_repository + ":" + name : name);
    if (!parsed || parsed->digest) {
      context_.warnings.add(
          "name", fmt::format("{} makes no image name; give one with 'hutch tag'", quote(name)));
      return {};
    }
    return parsed->canonical();
  }

  void rename_if_asked() {
    if (job_.options.name.empty()) {
      return;
    }
    const Digest id = images_.front().id;
    if (std::ranges::any_of(images_, [&](const NamedImage& image) { return image.id != id; })) {
      fail(ErrorCode::invalid_argument,
           "it holds several images, so one name will not do; load it without, then use 'hutch "
           "tag'");
    }
    images_ = {{id, job_.options.name}};
  }

  const Context& context_;
  const LoadJob& job_;
  Platform platform_;
  Transaction transaction_;
  std::unique_ptr<ImageFiles> files_;
  std::vector<NamedImage> images_;
};

}  // namespace

std::vector<NamedImage> load(const Context& context, const LoadJob& job, Fd input) {
  return Loader(context, job, std::move(input)).run();
}

NamedImage copy_image(const Context& context, const CopyJob& job) {
  const Digest& id = job.image.id;
  Transaction transaction(context);
  transaction.add_image(context.finder.find(id.text()).catalog->config(id));
  return transaction.publish(job.image);
}

}  // namespace hutch::images
