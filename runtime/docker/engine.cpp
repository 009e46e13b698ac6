#include "runtime/docker/engine.hpp"

#include <algorithm>

#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/reaper.hpp"
#include "runtime/docker/request.hpp"

namespace hutch::docker {

SandboxStore Engine::sandboxes() const {
  return unwrap(SandboxStore::open(root));
}

ImageStore Engine::images() const {
  return unwrap(ImageStore::open(root, image_stores));
}

NetworkStore Engine::networks() const {
  return unwrap(NetworkStore::open(root));
}

VolumeStore Engine::volumes() const {
  return unwrap(VolumeStore::open(root));
}

Sandbox Engine::find_container(const std::string& name) const {
  const SandboxStore store = sandboxes();
  Result<Sandbox> found = store.find(name);
  if (found || found.error().code() != ErrorCode::not_found) {
    return unwrap(std::move(found));
  }
  // The store itself takes only longer prefixes.
  constexpr std::size_t short_id_digits = 12;
  std::vector<Sandbox> matches;
  if (!name.empty() && name.size() < short_id_digits && is_lower_hex(name)) {
    matches = unwrap(store.list());
    std::erase_if(matches,
                  [&](const Sandbox& one) { return !one.container_id().starts_with(name); });
  }
  if (matches.size() > 1) {
    fail(ErrorCode::invalid_argument, "multiple IDs found with provided prefix: {}", name);
  }
  if (matches.empty()) {
    fail(ErrorCode::not_found, "No such container: {}", printable(name));
  }
  return matches.front();
}

bool Engine::note_labels(const SandboxConfig::Labels& labels) const {
  return reaper != nullptr && reaper->note(labels);
}

Json creation_request(const Sandbox& sandbox) {
  const auto found = sandbox.annotations().find(request_annotation);
  // Any front end can set an annotation, so nothing about this one is certain.
  const Result<Json> stored = guarded([&] {
    return found != sandbox.annotations().end() ? parse_client_json(found->second) : Json();
  });
  Json request;
  for (const char* key : {"Config", "HostConfig"}) {
    const bool is_there = stored && stored->contains(key) && stored->at(key).is_object();
    request[key] = is_there ? stored->at(key) : Json::object();
  }
  return request;
}

}  // namespace hutch::docker
