// The endpoints for the images in the store.

#include <algorithm>
#include <array>
#include <iterator>

#include "base/result.hpp"
#include "runtime/docker/image_requests.hpp"
#include "runtime/docker/json_object.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/image.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::docker {
namespace {

std::string familiar_image_name(const std::string& name) {
  return unwrap(parse_image_name(name)).familiar;
}

void list_images(Call& call) {
  view::Filters filters = call.request.filters(view::image_filters());
  const ApiVersion version = call.request.version();
  if (const std::string name = call.request.text("filter");
      !name.empty() && version < ApiVersion{1, 41}) {
    filters.add("reference=" + name);
  }
  Json entries = Json::array();
  for (const ImageInfo& image : view::list_images(call.engine.images(), filters)) {
    Json& entry = entries.emplace_back(view::list_entry(image));
    if (version < ApiVersion{1, 43} && image.names.empty() && image.digests.empty()) {
      entry["RepoTags"].push_back("<none>:<none>");
      entry["RepoDigests"].push_back("<none>@<none>");
    }
    if (version >= ApiVersion{1, 44}) {
      entry.erase("VirtualSize");
    }
  }
  call.response.send_json(200, entries);
}

void inspect_image(Call& call) {
  const ImageStore store = call.engine.images();
  Json image = view::inspect(store, find_image(store, call.name));
  // Typed clients need these, though they say nothing about an image of Hutch's.
  const Json unused = {{"Hostname", ""},        {"Domainname", ""},      {"AttachStdin", false},
                       {"AttachStdout", false}, {"AttachStderr", false}, {"Tty", false},
                       {"OpenStdin", false},    {"StdinOnce", false},    {"Image", ""}};
  image["Config"].insert(unused.begin(), unused.end());
  Json container_config = view::empty_image_config();
  container_config.update(unused);
  image.update({{"Container", ""},
                {"ContainerConfig", container_config},
                {"DockerVersion", ""},
                {"GraphDriver", {{"Name", "overlay2"}, {"Data", nullptr}}},
                {"Metadata", {{"LastTagTime", view::object_time({})}}}});
  if (image["Created"].get_ref<const std::string&>().empty()) {
    image["Created"] = view::object_time({});
  }
  call.response.send_json(200, image);
}

void show_image_history(Call& call) {
  const ImageStore store = call.engine.images();
  const ImageInfo image = find_image(store, call.name);
  Json steps = Json::array();
  for (const HistoryEntry& step : unwrap(store.history(image.id))) {
    steps.push_back(view::history_entry(step, steps.empty() ? &image : nullptr));
  }
  call.response.send_json(200, steps);
}

std::string requested_image_name(const Request& request) {
  return join_image_name(request.text("repo"), request.text("tag"));
}

void tag_image(Call& call) {
  const ImageStore store = call.engine.images();
  unwrap(store.tag(find_image(store, call.name).id, requested_image_name(call.request)));
  call.response.send(201);
}

Json describe_removal(const RemovedImages& removed) {
  Json entries = Json::array();
  for (const std::string& name : removed.names) {
    entries.push_back({{"Untagged", familiar_image_name(name)}});
  }
  for (const std::string& id : removed.ids) {
    entries.push_back({{"Deleted", id}});
  }
  return entries;
}

/// No image here has another as its parent, so "noprune" holds anyway.
void remove_image(Call& call) {
  const ImageStore store = call.engine.images();
  const Result<RemovedImages> removed = store.remove(call.name, call.request.flag("force"));
  if (!removed && removed.error().code() == ErrorCode::not_found) {
    find_image(store, call.name);
  }
  call.response.send_json(200, describe_removal(unwrap(removed)));
}

void prune_images(Call& call) {
  const view::Filters filters =
      call.request.filters(view::Filters({"dangling", "until", "label", "label!"}));
  const bool all = !filters.boolean("dangling").value_or(true);
  const RemovedImages removed = unwrap(call.engine.images().prune(all, filters.for_prune()));
  const Json entries = describe_removal(removed);
  call.response.send_json(200, {{"ImagesDeleted", entries.empty() ? Json() : entries},
                                {"SpaceReclaimed", removed.size}});
}

/// As in Docker, a repository without a tag stands for all its tags.
std::vector<std::string> names_to_save(const ImageStore& store, const std::string& name) {
  std::vector<std::string> names;
  if (lacks_tag(name)) {
    view::Filters filters = view::image_filters();
    filters.add("reference=" + name);
    for (const ImageInfo& image : view::list_images(store, filters)) {
      names.insert(names.end(), image.names.begin(), image.names.end());
    }
  }
  if (names.empty()) {
    find_image(store, name);
    names.push_back(name);
  }
  return names;
}

void save_images(Call& call) {
  const ImageStore store = call.engine.images();
  std::vector<std::string> images;
  for (const std::string& name :
       call.name.empty() ? call.request.texts("names") : std::vector{call.name}) {
    std::ranges::move(names_to_save(store, name), std::back_inserter(images));
  }
  call.response.write_through(
      tar_type, [&](BorrowedFd output) { unwrap(store.save(images, ArchiveFile(output.get()))); });
}

/// As in Docker, even a bad archive gets the status 200, and its error is in the stream.
void load_images(Call& call) {
  std::vector<std::string> lines;
  const auto note = [&](const std::string& id, const std::string& name) {
    lines.push_back(name.empty() ? fmt::format("Loaded image ID: {}\n", id)
                                 : fmt::format("Loaded image: {}\n", familiar_image_name(name)));
  };
  const Result<void> loaded = guarded([&] {
    call.request.read_through([&](BorrowedFd input) {
      unwrap(call.engine.images().load(ArchiveFile(input.get()), {.on_loaded = note}));
    });
  });
  for (const std::string& line : lines) {
    call.response.write_json({{"stream", line}});
  }
  if (!loaded) {
    call.response.write_json(error_line(loaded.error().message()));
  }
}

void commit_container(Call& call) {
  CommitOptions options = read_commit_config(call.request.json());
  options.name = requested_image_name(call.request);
  options.author = call.request.text("author");
  options.comment = call.request.text("comment");
  options.pause = call.request.flag("pause", true);
  std::ranges::move(read_changes(call.request), std::back_inserter(options.changes));
  const Sandbox sandbox = call.engine.find_container(call.request.text("container"));
  call.engine.note_labels(options.labels);
  call.response.send_json(201, {{"Id", unwrap(sandbox.commit(options))}});
}

void refuse_image_search(Call& /*call*/) {
  fail(ErrorCode::unsupported, "Hutch cannot search a registry; use 'skopeo list-tags'");
}

}  // namespace

Routes image_routes() {
  static constexpr std::array routes = {Route{"GET", "/images/json", list_images},
                                        Route{"GET", "/images/{}/json", inspect_image},
                                        Route{"GET", "/images/{}/history", show_image_history},
                                        Route{"POST", "/images/{}/tag", tag_image},
                                        Route{"DELETE", "/images/{}", remove_image},
                                        Route{"POST", "/images/prune", prune_images},
                                        Route{"GET", "/images/get", save_images},
                                        Route{"GET", "/images/{}/get", save_images},
                                        Route{"POST", "/images/load", load_images},
                                        Route{"GET", "/images/search", refuse_image_search},
                                        Route{"POST", "/commit", commit_container}};
  return routes;
}

}  // namespace hutch::docker
