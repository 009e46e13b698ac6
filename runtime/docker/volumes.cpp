#include <array>

#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/json_object.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/volume.hpp"

namespace hutch::docker {
namespace {

[[noreturn]] void fail_no_such_volume(const std::string& name) {
  fail(ErrorCode::not_found, "get {}: no such volume", printable(name));
}

void send_volume_list(Call& call) {
  Json volumes = Json::array();
  for (const VolumeInfo& volume :
       view::list_volumes(call.engine.volumes(), call.request.filters(view::volume_filters()))) {
    volumes.push_back(view::inspect(volume));
  }
  call.response.send_json(200, {{"Volumes", volumes}, {"Warnings", nullptr}});
}

void send_volume(Call& call) {
  const auto volume = view::unless_removed(call.engine.volumes().find(call.name));
  if (!volume) {
    fail_no_such_volume(call.name);
  }
  call.response.send_json(200, view::inspect(*volume));
}

void create_volume(Call& call) {
  const Json body = call.request.json();
  JsonObject fields(body);
  const VolumeOptions options{.name = fields.text("Name"), .labels = fields.text_map("Labels")};
  fields.require_one_of("Driver", {"local"}, "the only driver of volumes is 'local'");
  if (!fields.text_map("DriverOpts").empty()) {
    fields.refuse("DriverOpts", "mount the filesystem on the host and bind it, or use a tmpfs");
  }
  fields.refuse_unread();
  call.engine.note_labels(options.labels);
  call.response.send_json(201, view::inspect(unwrap(call.engine.volumes().create(options))));
}

void remove_volume(Call& call) {
  const Result<void> removed = call.engine.volumes().remove(call.name);
  if (removed || removed.error().code() != ErrorCode::not_found) {
    unwrap(removed);
  } else if (!call.request.flag("force")) {
    fail_no_such_volume(call.name);
  }
  call.response.send(204);
}

void update_volume(Call& /*call*/) {
  fail(ErrorCode::unsupported, "only a volume of Swarm can be updated, and Hutch has no Swarm");
}

void prune_volumes(Call& call) {
  const view::Filters filters = call.request.filters(view::Filters({"all", "label", "label!"}));
  // Until this version, a prune took the named volumes too.
  const bool all =
      call.request.version() < ApiVersion{1, 42} || filters.boolean("all").value_or(false);
  const PrunedVolumes pruned = unwrap(call.engine.volumes().prune(all, filters.for_prune()));
  call.response.send_json(200, {{"VolumesDeleted", pruned.names}, {"SpaceReclaimed", pruned.size}});
}

}  // namespace

Routes volume_routes() {
  static constexpr std::array routes = {Route{"GET", "/volumes", send_volume_list},
                                        Route{"GET", "/volumes/{}", send_volume},
                                        Route{"POST", "/volumes/create", create_volume},
                                        Route{"POST", "/volumes/prune", prune_volumes},
                                        Route{"PUT", "/volumes/{}", update_volume},
                                        Route{"DELETE", "/volumes/{}", remove_volume}};
  return routes;
}

}  // namespace hutch::docker
