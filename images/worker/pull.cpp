#include <algorithm>
#include <map>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "images/format/config.hpp"
#include "images/reference.hpp"
#include "images/registry/credential_lookup.hpp"
#include "images/registry/downloads.hpp"
#include "images/registry/registry.hpp"
#include "images/store/damaged_layers.hpp"
#include "images/store/remote_copies.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {
namespace {

std::string version_of(const Reference& reference) {
  return reference.digest ? reference.digest->text() : reference.tag;
}

std::string fetch_top_manifest(const Registry::Session& session, const Reference& reference) {
  std::string top = session.fetch_manifest(version_of(reference));
  if (reference.digest) {
    Digest::of(top).require(*reference.digest, "the manifest");
  }
  return top;
}

std::string fetch_verified_config(const Registry::Session& session, const Manifest& manifest) {
  std::string config =
      in_context("fetching the config", [&] { return session.fetch_config(manifest.config); });
  manifest.config.verify(config, "the config");
  HUTCH_DEBUG("fetched the config {}", manifest.config.digest.brief());
  return config;
}

/// Fetches one image from one endpoint, which may be a mirror.
class ImagePull {
 public:
  ImagePull(const Context& context, const Endpoint& endpoint, const PullJob& job)
      : context_(context),
        catalog_(context.finder.own()),
        job_(job),
        reference_(Reference::parse(job.image_name)),
        platform_(Platform::parse(job.options.platform)),
        credentials_(job.options.registry, endpoint),
        registry_(endpoint, context.progress, std::ref(credentials_)) {}

  NamedImage run() {
    const std::optional<Digest> before = catalog_.id_of(job_.image_name);
    const Registry::Session session(registry_);
    std::optional<RemoteCopy> top = before ? confirm_unchanged(session, *before) : std::nullopt;
    NamedImage image = top ? NamedImage{*before, job_.image_name} : fetch(session, top.emplace());
    credentials_.warn_of_failure(context_.warnings);
    context_.progress.report({image.id == before ? Kind::unchanged : Kind::finished,
                              top->digest.text(), image.name, top->size, top->size});
    return image;
  }

 private:
  using Kind = TransferEvent::Kind;

  /// A pull also repairs, so it takes no short cut past a damaged image.
  [[nodiscard]] std::optional<Record> whole_record(const Digest& id) const try {
    std::optional<Record> record = catalog_.record(id);
    if (!record || record->damaged || !catalog_.has_layers(record->diff_ids)) {
      return std::nullopt;
    }
    const std::map<Digest, Digest> damaged = damaged_layers(catalog_);
    if (std::ranges::any_of(chain_ids(record->diff_ids),
                            [&](const Digest& layer) { return damaged.contains(layer); })) {
      return std::nullopt;
    }
    (void)catalog_.config(id);
    for (const Digest& diff_id : record->diff_ids) {
      (void)catalog_.tar_size(diff_id);
    }
    return record;
  } catch (const Error&) {
    return std::nullopt;
  }

  /// Returns the manifest that led to the image `id`, if HEAD says that the name still means that.
  [[nodiscard]] std::optional<RemoteCopy> confirm_unchanged(const Registry::Session& session,
                                                            const Digest& id) const {
    std::vector<RemoteCopy> known = remote_copies(catalog_, area::manifests, id);
    std::erase_if(known, [&](const RemoteCopy& copy) {
      return !is_of_repository(copy) || (reference_.digest && copy.digest != reference_.digest) ||
             !(copy.platform.empty() || copy.platform == platform_.text());
    });
    const std::optional<Record> record = known.empty() ? std::nullopt : whole_record(id);
    if (!record) {
      return std::nullopt;
    }
    const std::string digest = session.fetch_digest(version_of(reference_));
    const auto same =
        std::ranges::find(known, digest, [](const RemoteCopy& copy) { return copy.digest.text(); });
    if (same == known.end()) {
      return std::nullopt;
    }
    require_platform(*record, job_.options.platform, context_.warnings);
    HUTCH_DEBUG("found that the manifest is still {}", same->digest.brief());
    context_.progress.report({.kind = Kind::started, .text = job_.image_name});
    context_.progress.say("It is up to date");
    return *same;
  }

  /// Sets `top` to the manifest or index that the name means.
  NamedImage fetch(const Registry::Session& session, RemoteCopy& top) const {
    const std::string text = fetch_top_manifest(session, reference_);
    std::variant<Manifest, Index> document = parse_manifest(text);
    top = copy_of({.digest = Digest::of(text), .size = text.size()});
    top.platform = std::holds_alternative<Index>(document) ? platform_.text() : "";
    const Manifest manifest = select_manifest(
        std::move(document), platform_,
        [&](const Descriptor& nested) { return session.fetch_manifest(nested.digest.text()); });
    HUTCH_DEBUG("fetched the manifest {}, and chose an image of {} layers for {}",
                top.digest.brief(), manifest.layers.size(), platform_.text());
    const std::string config = fetch_verified_config(session, manifest);
    const Record record = parse_config(config);
    require_layer_count(record, manifest.layers.size());
    require_platform(record, job_.options.platform, context_.warnings);
    context_.progress.report({.kind = Kind::started, .text = job_.image_name});

    NamedImage image = add_to_store(manifest.layers, record.diff_ids, config);
    remember_copy(catalog_, area::manifests, image.id, top);
    return image;
  }

  [[nodiscard]] NamedImage add_to_store(const std::vector<Descriptor>& layers,
                                        const std::vector<Digest>& diff_ids,
                                        const std::string& config) const {
    Transaction transaction(context_);
    std::vector<Downloads::Item> missing;
    std::map<Digest, std::size_t> item_by_diff_id;
    for (std::size_t position = 0; position < layers.size(); ++position) {
      const std::string shown = layers[position].digest.text();
      if (transaction.has_layer(diff_ids[position])) {
        context_.progress.report({Kind::present, shown});
      } else if (item_by_diff_id.emplace(diff_ids[position], missing.size()).second) {
        context_.progress.report({Kind::waiting, shown, "", 0, layers[position].size});
        missing.push_back({layers[position], transaction.make_temporary_file()});
      }
    }
    HUTCH_DEBUG("found that the store lacks {} of the layers", missing.size());
    Downloads downloads(registry_, context_.progress, std::move(missing));
    std::map<std::size_t, std::size_t> item_by_position;
    const Digest id = transaction.add_image(config, [&](std::size_t position) {
      const std::size_t item = item_by_position[position] = item_by_diff_id.at(diff_ids[position]);
      return Blob{.source = downloads.open(item),
                  .digest = layers[position].digest,
                  .size = layers[position].size,
                  .cancel = [&] { downloads.cancel(); }};
    });
    NamedImage image = transaction.publish({id, job_.image_name});

    for (std::size_t position = 0; position < layers.size(); ++position) {
      // Of a layer that was not read, the manifest only claims that the blob holds it.
      const auto read = item_by_position.find(position);
      if (read != item_by_position.end() ? downloads.is_gzip(read->second)
                                         : is_known_blob(diff_ids[position], layers[position])) {
        remember_copy(catalog_, area::blobs, diff_ids[position], copy_of(layers[position]));
      }
    }
    return image;
  }

  [[nodiscard]] bool is_known_blob(const Digest& diff_id, const Descriptor& blob) const {
    return std::ranges::any_of(
        remote_copies(catalog_, area::blobs, diff_id),
        [&](const auto& copy) { return copy.digest == blob.digest && copy.size == blob.size; });
  }

  [[nodiscard]] bool is_of_repository(const RemoteCopy& copy) const {
    return copy.registry == reference_.registry && copy.repository == reference_.repository;
  }

  [[nodiscard]] RemoteCopy copy_of(const Descriptor& content) const {
    return {reference_.registry, reference_.repository, content.digest, content.size};
  }

  const Context& context_;
  const Catalog& catalog_;
  const PullJob& job_;
  Reference reference_;
  Platform platform_;
  CredentialLookup credentials_;
  Registry registry_;
};

NamedImage pull_from(const Endpoint& endpoint, const Context& context, const PullJob& job) {
  context.progress.say(fmt::format("Pulling {} from {}",
                                   Reference::parse(job.image_name).familiar(), endpoint.registry));
  return ImagePull(context, endpoint, job).run();
}

}  // namespace

NamedImage pull(const Context& context, const PullJob& job) {
  const std::vector<Endpoint> endpoints =
      endpoints_for(Reference::parse(job.image_name), job.options);
  for (const Endpoint& mirror : std::span(endpoints).first(endpoints.size() - 1)) {
    try {
      return pull_from(mirror, context, job);
    } catch (const Error& error) {
      if (error.error_number() != 0 && error.error_number() != EKEYREJECTED) {
        throw;  // The fault is on this host, so no other registry would help.
      }
      context.progress.say("Passing over that mirror: " + error.message());
    }
  }
  return pull_from(endpoints.back(), context, job);
}

void find_remote(const Context& context, const FindRemoteJob& job) {
  const Reference reference = Reference::parse(job.image_name);
  const Endpoint endpoint = make_endpoint(reference.registry, reference.repository, job.options);
  CredentialLookup credentials(job.options, endpoint);
  const Registry registry(endpoint, context.progress, std::ref(credentials));
  const Registry::Session session(registry);
  const std::string top = fetch_top_manifest(session, reference);
  const std::variant<Manifest, Index> document = parse_manifest(top);
  RemoteImage image{job.image_name, media_type_of(top), Digest::of(top).text(), top.size()};
  if (const auto* manifest = std::get_if<Manifest>(&document)) {
    image.platforms = {parse_config(fetch_verified_config(session, *manifest)).platform.text()};
  } else {
    for (const IndexEntry& entry : std::get<Index>(document)) {
      if (entry.platform) {
        image.platforms.push_back(entry.platform->text());
      }
    }
  }
  context.progress.report(image);
}

}  // namespace hutch::images
