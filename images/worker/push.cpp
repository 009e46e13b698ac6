#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/units.hpp"
#include "images/reference.hpp"
#include "images/registry/credential_lookup.hpp"
#include "images/registry/gzip_file.hpp"
#include "images/registry/registry.hpp"
#include "images/store/remote_copies.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/layer_tar.hpp"

namespace hutch::images {
namespace {

constexpr std::size_t parallel_uploads = 4;
/// Of the blobs and repositories that a layer is known by, only so many are worth a request.
constexpr std::size_t most_guesses = 3;

/// Sends one image to the endpoint's repository: the config, then the layers, then the manifest.
class ImagePush {
 public:
  ImagePush(const Context& context, const Endpoint& endpoint, const Registry& registry,
            const NamedImage& image)
      : context_(context),
        endpoint_(endpoint),
        registry_(registry),
        name_(image.name),
        found_(context.finder.find(image.id.text())) {}

  RemoteImage run() {
    const Registry::Session session(registry_);
    // The config is small, so a lack of permission shows before any layer is compressed.
    Manifest manifest{in_context("sending the config", [&] { return send_config(session); })};
    send_layers();
    for (const Digest& diff_id : found_.record.diff_ids) {
      manifest.layers.push_back(blobs_.at(diff_id));
    }
    RemoteImage pushed =
        in_context("sending the manifest", [&] { return send_manifest(session, manifest); });
    remember(area::manifests, found_.record.id,
             {.digest = Digest::parse(pushed.digest), .size = pushed.size});
    return pushed;
  }

 private:
  using Kind = TransferEvent::Kind;

  [[nodiscard]] Descriptor send_config(const Registry::Session& session) const {
    const std::string config = found_.catalog->config(found_.record.id);
    Descriptor blob{.digest = found_.record.id, .size = config.size()};
    if (!session.has_blob(blob.digest)) {
      session.put_blob(blob, make_memory_file("config", config), [](std::uint64_t /*offset*/) {});
    }
    return blob;
  }

  /// Docker's media types come first, since podman ignores the health check of an OCI image.
  [[nodiscard]] RemoteImage send_manifest(const Registry::Session& session,
                                          const Manifest& manifest) const {
    for (const ManifestFormat format : {ManifestFormat::docker, ManifestFormat::oci}) {
      const std::string text = encode_gzip_manifest(manifest, format);
      const std::string type(format == ManifestFormat::oci ? media_type::manifest
                                                           : media_type::docker_manifest);
      if (session.put_manifest(Reference::parse(name_).tag, type, text)) {
        return {name_, type, Digest::of(text).text(), text.size(), {found_.record.platform.text()}};
      }
    }
    fail(ErrorCode::failed, "the registry takes neither Docker's format nor OCI's");
  }

  void send_layers() {
    const std::vector<Digest>& diff_ids = found_.record.diff_ids;
    for (std::size_t position = 0; position < diff_ids.size(); ++position) {
      if (blobs_.try_emplace(diff_ids[position]).second) {
        positions_.push_back(position);
        context_.progress.report({Kind::waiting, diff_ids[position].text()});
      }
    }
    std::vector<std::jthread> threads;
    while (threads.size() < std::min(positions_.size(), parallel_uploads)) {
      threads.emplace_back([this] { work(); });
    }
    threads.clear();
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

  void work() try {
    const Registry::Session session(registry_);
    const std::stop_callback cancel(stop_.get_token(), [&] { session.cancel(); });
    for (std::size_t item = started_++; item < positions_.size(); item = started_++) {
      const Digest& diff_id = found_.record.diff_ids[positions_[item]];
      in_context("sending the layer " + diff_id.brief(), [&] {
        const std::optional<Descriptor> known = reuse_known_blob(session, diff_id);
        Descriptor& blob = blobs_.at(diff_id);
        blob = known ? *known : upload_layer(session, positions_[item]);
        // A push that fails later need not compress this layer again.
        remember(area::blobs, diff_id, blob);
      });
    }
  } catch (const std::exception&) {
    if (stop_.request_stop()) {
      error_ = std::current_exception();
    }
  }

  /// Returns only what came from this registry or went to it, so no other can steer a push.
  [[nodiscard]] std::vector<RemoteCopy> known_copies(const Digest& diff_id) const {
    std::vector<RemoteCopy> copies;
    for (const Catalog& catalog : context_.finder.catalogs()) {
      std::ranges::copy_if(
          remote_copies(catalog, area::blobs, diff_id), std::back_inserter(copies),
          [&](const RemoteCopy& copy) { return copy.registry == endpoint_.registry; });
    }
    std::stable_partition(copies.begin(), copies.end(), [&](const RemoteCopy& copy) {
      return copy.repository == endpoint_.repository;
    });
    return copies;
  }

  [[nodiscard]] std::optional<Descriptor> reuse_known_blob(const Registry::Session& session,
                                                           const Digest& diff_id) const {
    const std::vector<RemoteCopy> copies = known_copies(diff_id);
    std::set<Digest> asked;
    for (const RemoteCopy& copy : copies) {
      if (asked.size() < most_guesses && asked.insert(copy.digest).second &&
          session.has_blob(copy.digest)) {
        report_presence(diff_id);
        return Descriptor{.digest = copy.digest, .size = copy.size};
      }
    }
    std::size_t mounts = 0;
    for (const RemoteCopy& copy : copies) {
      if (copy.repository != endpoint_.repository && mounts++ < most_guesses &&
          session.mount_blob(copy.digest, copy.repository)) {
        context_.progress.say(fmt::format("{} mounted from {}", diff_id.brief(), copy.repository));
        context_.progress.report({Kind::mounted, diff_id.text(), copy.repository});
        return Descriptor{.digest = copy.digest, .size = copy.size};
      }
    }
    return std::nullopt;
  }

  /// The blob waits in a file, from which an upload can resume at any offset.
  [[nodiscard]] Descriptor upload_layer(const Registry::Session& session,
                                        std::size_t position) const {
    const Digest& diff_id = found_.record.diff_ids[position];
    const Fd file = open_file(context_.finder.own().fd(), ".", O_TMPFILE | O_RDWR, 0600);
    Descriptor blob = compress_layer(position, file);
    if (session.has_blob(blob.digest)) {
      report_presence(diff_id);
      return blob;
    }
    {
      Progress::Bar bar(context_.progress, diff_id.brief() + " uploading", blob.size);
      session.put_blob(blob, file, [&](std::uint64_t offset) {
        bar.move_to(offset);
        context_.progress.report({Kind::uploading, diff_id.text(), "", offset, blob.size});
      });
    }
    HUTCH_DEBUG("uploaded the blob {}, {} bytes", blob.digest.brief(), blob.size);
    context_.progress.say(fmt::format("{} uploaded, {}", diff_id.brief(), format_size(blob.size)));
    context_.progress.report({Kind::uploaded, diff_id.text(), "", blob.size, blob.size});
    return blob;
  }

  [[nodiscard]] Descriptor compress_layer(std::size_t position, BorrowedFd file) const {
    const std::span<const Digest> stack = std::span(found_.record.diff_ids).first(position + 1);
    Progress::Bar bar(context_.progress, stack.back().brief() + " compressing",
                      found_.catalog->tar_size(stack.back()));
    const std::unique_ptr<Source> tar = open_layer_tar(context_, *found_.catalog, stack);
    ObservedSource observed(*tar, [&](std::string_view chunk) {
      if (stop_.stop_requested()) {
        fail(ErrorCode::failed, "another layer has failed");
      }
      bar.advance(chunk.size());
    });
    return write_gzip_file(observed, file);
  }

  void report_presence(const Digest& diff_id) const {
    context_.progress.say(diff_id.brief() + " is there already");
    context_.progress.report({Kind::present, diff_id.text()});
  }

  void remember(const char* area, const Digest& key, const Descriptor& content) const {
    remember_copy(context_.finder.own(), area, key,
                  {endpoint_.registry, endpoint_.repository, content.digest, content.size});
  }

  const Context& context_;
  const Endpoint& endpoint_;
  const Registry& registry_;
  std::string name_;
  Found found_;

  /// By diff id. The keys are all there before the threads start, and each fills its own values.
  std::map<Digest, Descriptor> blobs_;
  /// Where in the image each distinct layer first is.
  std::vector<std::size_t> positions_;
  std::atomic<std::size_t> started_ = 0;
  std::stop_source stop_;
  /// The thread that asks for the stop sets it.
  std::exception_ptr error_;
};

}  // namespace

void push(const Context& context, const PushJob& job) {
  const Reference target = Reference::parse(job.images.at(0).name);
  Endpoint endpoint = make_endpoint(target.registry, target.repository, job.options);
  endpoint.purpose = Endpoint::Purpose::push;
  CredentialLookup credentials(job.options, endpoint);
  const Registry registry(endpoint, context.progress, std::ref(credentials));
  for (const NamedImage& image : job.images) {
    context.progress.say(
        fmt::format("Pushing {} to {}", Reference::parse(image.name).familiar(), target.registry));
    context.progress.report({.kind = TransferEvent::Kind::started, .text = image.name});
    const RemoteImage pushed = ImagePush(context, endpoint, registry, image).run();
    context.progress.report(
        {TransferEvent::Kind::finished, pushed.digest, pushed.name, pushed.size, pushed.size});
    context.progress.report(pushed);
  }
  credentials.warn_of_failure(context.warnings);
}

}  // namespace hutch::images
