#include "runtime/view/system.hpp"

#include <algorithm>
#include <array>

#include "base/result.hpp"
#include "runtime/docker/compose_races.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/events.hpp"
#include "runtime/view/image.hpp"
#include "runtime/view/volume.hpp"

// /version, /info, /events and /system/df
namespace hutch::docker {
namespace {

/// The release of Docker that introduced `newest_version`. Clients choose features by this number.
constexpr const char* engine_version = "25.0.0";

void send_version(Call& call) {
  Json version = view::describe_version().at("Server");
  const Json own = {{"Name", "Hutch"}, {"Version", version.at("Version")}};
  Json details = {{"ApiVersion", newest_version.text()},
                  {"MinAPIVersion", oldest_version.text()},
                  {"GitCommit", ""},
                  {"GoVersion", ""},
                  {"Os", version.at("Os")},
                  {"Arch", version.at("Arch")},
                  {"KernelVersion", version.at("KernelVersion")}};
  version.update(details);
  details["Experimental"] = "false";
  version["Version"] = engine_version;
  version["Components"] =
      Json::array({{{"Name", "Engine"}, {"Version", engine_version}, {"Details", details}}, own});
  call.response.send_json(200, version);
}

void send_info(Call& call) {
  Json info = view::describe_system(call.engine.root, call.engine.images());
  info["ServerVersion"] = engine_version;
  info["Warnings"] = nullptr;
  call.response.send_json(200, info);
}

/// Unlike for a log, 0 is a time here: `since=0` asks for all events.
std::optional<Timestamp> event_time(const Request& request, std::string_view name) {
  const std::string text = request.text(name);
  return text.empty() ? std::nullopt : std::optional(parse_timestamp(text));
}

void stream_events(Call& call) {
  const Timestamp now = std::chrono::system_clock::now();
  const view::Filters filters = call.request.filters(view::event_filters());
  const bool is_for_compose = follows_compose_project(filters);
  EventOptions options{event_time(call.request, "since"), event_time(call.request, "until"), true};
  if (!options.since && !options.until) {
    options.since = is_for_compose ? take_compose_start(call).value_or(now) : now;
  }
  if (options.until && options.since > options.until) {
    fail(ErrorCode::invalid_argument, "the time 'since' cannot be after the time 'until'");
  }
  const EventReader reader = unwrap(EventReader::open(call.engine.root, options));
  call.response.begin(json_type);
  while (const std::optional<Event> event = unwrap(reader.read())) {
    if (!view::admits(filters, *event)) {
      continue;
    }
    if (is_for_compose) {
      let_compose_catch_up(call.engine, *event);
    }
    call.response.write_json(view::inspect(*event));
  }
}

Json usage_of_images(const Engine& engine, const std::vector<view::Container>& containers) {
  const ImageStore images = engine.images();
  Json entries = Json::array();
  for (const ImageInfo& image : unwrap(images.list())) {
    entries.push_back(view::list_entry(image));
    entries.back()["Containers"] = std::ranges::count(
        containers, image.id, [](const view::Container& one) { return one.info.image_id; });
  }
  return entries;
}

Json usage_of_containers(const Engine& engine, const std::vector<view::Container>& containers) {
  const ImageStore images = engine.images();
  Json entries = Json::array();
  for (const view::Container& container : containers) {
    entries.push_back(view::list_entry(container));
    view::add_size(container, images, entries.back());
  }
  return entries;
}

Json usage_of_volumes(const Engine& engine) {
  const VolumeStore volumes = engine.volumes();
  Json entries = Json::array();
  for (const VolumeInfo& volume : unwrap(volumes.list())) {
    if (const auto size = view::unless_removed(volumes.size(volume.name))) {
      entries.push_back(view::inspect(volume));
      entries.back()["UsageData"] = {{"Size", *size}, {"RefCount", volume.users.size()}};
    }
  }
  return entries;
}

void send_disk_usage(Call& call) {
  view::Filters types({"type"});
  for (const std::string& type : call.request.texts("type")) {
    types.add("type=" + type);
  }
  types.require_one_of("type", {"container", "image", "volume", "build-cache"});
  const std::vector<view::Container> containers = unwrap(call.engine.sandboxes().list_with_info());
  Json usage = {{"LayersSize", 0},
                {"Images", nullptr},
                {"Containers", nullptr},
                {"Volumes", nullptr},
                {"BuildCache", nullptr}};
  if (types.equals("type", "image")) {
    usage["LayersSize"] = unwrap(measure_store(call.engine.root)).images.size;
    usage["Images"] = usage_of_images(call.engine, containers);
  }
  if (types.equals("type", "container")) {
    usage["Containers"] = usage_of_containers(call.engine, containers);
  }
  if (types.equals("type", "volume")) {
    usage["Volumes"] = usage_of_volumes(call.engine);
  }
  call.response.send_json(200, usage);
}

}  // namespace

Routes system_routes() {
  static constexpr std::array routes = {
      Route{"GET", "/version", send_version}, Route{"GET", "/info", send_info},
      Route{"GET", "/events", stream_events}, Route{"GET", "/system/df", send_disk_usage}};
  return routes;
}

}  // namespace hutch::docker
