#include <map>
#include <mutex>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "images/format/config.hpp"
#include "images/reference.hpp"
#include "images/registry/downloads.hpp"
#include "images/registry/registry.hpp"
#include "images/worker/handlers.hpp"
#include "images/worker/transaction.hpp"

namespace hutch::images {
namespace {

struct FetchedImage {
  Manifest manifest;
  std::string config;
};

FetchedImage describe(const Registry& registry, const Reference& reference,
                      const Platform& platform) {
  const Registry::Session session(registry);
  const std::string top =
      session.fetch_manifest(reference.digest ? reference.digest->text() : reference.tag);
  if (reference.digest) {
    Digest::of(top).require(*reference.digest, "the manifest");
  }
  FetchedImage image{select_manifest(parse_manifest(top), platform, [&](const Descriptor& nested) {
    return session.fetch_manifest(nested.digest.text());
  })};
  HUTCH_DEBUG("fetched the manifest {}, and chose an image of {} layers for {}",
              Digest::of(top).brief(), image.manifest.layers.size(), platform.text());
  image.config = in_context("fetching the config",
                            [&] { return session.fetch_config(image.manifest.config); });
  image.manifest.config.verify(image.config, "the config");
  HUTCH_DEBUG("fetched the config {}", image.manifest.config.digest.brief());
  return image;
}

NamedImage pull_from(const Endpoint& endpoint, const Context& context, const PullJob& job) {
  const Reference reference = Reference::parse(job.image_name);
  context.progress.say(fmt::format("Pulling {} from {}", reference.familiar(), endpoint.registry));
  std::once_flag searched;
  CredentialSearch credentials;
  const Registry registry(endpoint, context.progress, [&] {
    std::call_once(searched, [&] {
      credentials =
          find_credentials(job.options.registry.auth_file, endpoint.registry, endpoint.repository);
      HUTCH_DEBUG("found {} for {}", credentials.found ? "credentials" : "no credentials",
                  endpoint.registry);
    });
    return credentials;
  });
  const FetchedImage image = describe(registry, reference, Platform::parse(job.options.platform));
  if (!credentials.failure.empty()) {
    context.warnings.add("credentials",
                         "some credentials were passed over: " + credentials.failure);
  }
  const std::vector<Descriptor>& layers = image.manifest.layers;
  const Record record = parse_config(image.config);
  require_layer_count(record, layers.size());
  require_platform(record, job.options.platform, context.warnings);

  Transaction transaction(context);
  std::vector<Downloads::Item> missing;
  std::map<Digest, std::size_t> item_by_diff_id;
  for (std::size_t position = 0; position < layers.size(); ++position) {
    const Digest& diff_id = record.diff_ids[position];
    if (!transaction.has_layer(diff_id) &&
        item_by_diff_id.emplace(diff_id, missing.size()).second) {
      missing.push_back({layers[position], transaction.make_temporary_file()});
    }
  }
  HUTCH_DEBUG("found that the store lacks {} of the layers", missing.size());
  Downloads downloads(registry, context.progress, std::move(missing));
  const Digest id = transaction.add_image(image.config, [&](std::size_t position) {
    return Blob{downloads.open(item_by_diff_id.at(record.diff_ids[position])),
                layers[position].digest, layers[position].size};
  });
  return transaction.publish({id, job.image_name});
}

}  // namespace

NamedImage pull(const Context& context, const PullJob& job) {
  const std::vector<Endpoint> endpoints =
      endpoints_for(Reference::parse(job.image_name), job.options);
  for (const Endpoint& mirror : std::span(endpoints).first(endpoints.size() - 1)) {
    try {
      return pull_from(mirror, context, job);
    } catch (const Error& error) {
      if (error.error_number() != 0) {
        throw;  // The fault is on this host, so no other registry would help.
      }
      context.progress.say("Passing over that mirror: " + error.message());
    }
  }
  return pull_from(endpoints.back(), context, job);
}

}  // namespace hutch::images
