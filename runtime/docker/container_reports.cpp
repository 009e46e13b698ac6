#include <algorithm>
#include <array>

#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/process_table.hpp"
#include "runtime/view/stats.hpp"
#include "runtime/view/summary_text.hpp"

// The endpoints that list, describe and measure containers, and their prune.
namespace hutch::docker {
namespace {

/// Docker leaves these members out where the view has null or "". Clients test for the key.
void omit_if_unset(Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const auto found = object.find(key);
    if (found != object.end() &&
        (found->is_string() ? found->get<std::string>().empty() : found->empty())) {
      object.erase(found);
    }
  }
}

void omit_unset_mount_members(Json& container) {
  for (Json& mount : container.at("Mounts")) {
    omit_if_unset(mount, {"Name", "Driver"});
  }
}

void send_container_list(Call& call) {
  const view::Filters filters = call.request.filters(view::container_filters());
  const std::int64_t limit = call.request.integer("limit").value_or(0);
  const bool all = call.request.flag("all") || limit > 0;
  const auto open_images = [&] { return call.engine.images(); };
  const auto images = call.request.flag("size") ? std::optional(open_images()) : std::nullopt;
  Json entries = Json::array();
  for (const view::Container& container :
       view::list_containers(call.engine.sandboxes(), filters, all, open_images)) {
    // `hutch ps` shows one that is starting, but to these clients it is still only created.
    if (container.info.status == SandboxStatus::created && !all && !filters.has("status")) {
      continue;
    }
    entries.push_back(view::list_entry(container));
    omit_unset_mount_members(entries.back());
    if (images) {
      view::add_size(container, *images, entries.back());
    }
    if (std::ssize(entries) == limit) {
      break;
    }
  }
  call.response.send_json(200, entries);
}

/// Clients expect some fields back as they wrote them, and the view has only their effect.
void restore_creation_request(const Sandbox& sandbox, Json& object) {
  if (!sandbox.annotations().contains(request_annotation)) {
    return;
  }
  Json& host = object.at("HostConfig");
  for (const char* key : {"Binds", "Tmpfs", "CapAdd", "CapDrop", "SecurityOpt"}) {
    host[key] = nullptr;
  }
  const Json request = creation_request(sandbox);
  host.update(request.at("HostConfig"));
  object.at("Config").update(request.at("Config"), true);
}

void send_container(Call& call) {
  const Sandbox sandbox = call.engine.find_container(call.name);
  Json object = view::inspect(sandbox);
  restore_creation_request(sandbox, object);
  omit_if_unset(object.at("State"), {"Health"});
  omit_if_unset(object.at("Config"), {"Healthcheck", "ExposedPorts"});
  omit_if_unset(object.at("HostConfig"), {"Sysctls", "Tmpfs"});
  omit_unset_mount_members(object);
  if (call.request.flag("size")) {
    view::add_size({sandbox, unwrap(sandbox.info())}, call.engine.images(), object);
  }
  call.response.send_json(200, object);
}

void send_stats(Call& call) {
  constexpr std::chrono::seconds stream_interval{1};
  const bool streams = call.request.flag("stream", true);
  const bool is_one_shot = call.request.flag("one-shot");
  if (streams && is_one_shot) {
    fail(ErrorCode::invalid_argument, "one-shot needs stream=false");
  }
  view::StatsSeries series(call.engine.find_container(call.name));
  Json reading = series.next();
  if (!streams && !is_one_shot) {
    wait_interruptibly({}, Sandbox::default_stats_interval);
    reading = series.next();
  }
  if (reading.is_null()) {
    fail(ErrorCode::not_found, "No such container: {}", printable(call.name));
  }
  if (!streams) {
    return call.response.send_json(200, reading);
  }
  for (; !reading.is_null(); reading = series.next()) {
    call.response.write_json(reading);
    wait_interruptibly({}, stream_interval);
  }
}

void send_processes(Call& call) {
  const std::string text = call.request.text("ps_args");
  std::vector<std::string> options;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) {
      options.emplace_back(word);
    }
  }
  auto rows = view::process_table(call.engine.find_container(call.name), options);
  Json table = {{"Titles", rows.front()}};
  rows.erase(rows.begin());
  table["Processes"] = rows;
  call.response.send_json(200, table);
}

void send_changes(Call& call) {
  using Kind = FileChange::Kind;
  // The API numbers them in this order.
  constexpr std::array kinds = {Kind::changed, Kind::added, Kind::deleted};
  Json changes;
  for (const FileChange& change : unwrap(call.engine.find_container(call.name).diff())) {
    changes.push_back(
        {{"Path", change.path}, {"Kind", std::ranges::find(kinds, change.kind) - kinds.begin()}});
  }
  call.response.send_json(200, changes);
}

void prune_containers(Call& call) {
  const view::Filters filters = call.request.filters(view::Filters({"label", "label!", "until"}));
  const PrunedSandboxes pruned = unwrap(call.engine.sandboxes().prune(filters.for_prune()));
  call.response.send_json(200, {{"ContainersDeleted", view::null_if_empty(pruned.container_ids)},
                                {"SpaceReclaimed", pruned.size}});
}

}  // namespace

Routes container_report_routes() {
  static constexpr std::array routes = {Route{"GET", "/containers/json", send_container_list},
                                        Route{"GET", "/containers/{}/json", send_container},
                                        Route{"GET", "/containers/{}/stats", send_stats},
                                        Route{"GET", "/containers/{}/top", send_processes},
                                        Route{"GET", "/containers/{}/changes", send_changes},
                                        Route{"POST", "/containers/prune", prune_containers}};
  return routes;
}

}  // namespace hutch::docker
