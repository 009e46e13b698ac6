#include "runtime/view/events.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"

namespace hutch::view {
namespace {

std::string event_attribute(const Event& event, const char* name) {
  const auto found = event.attributes.find(name);
  return found != event.attributes.end() ? found->second : "";
}

bool is_image_or_its_repository(std::string_view image, const std::string& wanted) {
  const std::size_t end = image.find_first_of(":@", image.rfind('/') + 1);
  return image == wanted || image.substr(0, end) == wanted;
}

}  // namespace

Filters event_filters() {
  return Filters({"container", "event", "image", "label", "network", "scope", "type", "volume"});
}

bool admits(const Filters& filters, const Event& event) {
  const std::string name = event_attribute(event, "name");
  const auto is_object = [&](const char* type) {
    return filters.any(type, [&](const std::string& wanted) {
      return event.type == type && (name == wanted || event.id.starts_with(wanted));
    });
  };
  const auto is_image = [&](const std::string& wanted) {
    return event.type == "image"
               ? event.id == wanted || is_image_or_its_repository(name, wanted)
               : is_image_or_its_repository(event_attribute(event, "image"), wanted);
  };
  // "health_status" stands for "health_status: healthy" too.
  const auto is_action = [&](const std::string& wanted) {
    return event.action == wanted || cut(event.action, ':').before == wanted;
  };
  return filters.equals("type", event.type) && filters.equals("scope", "local") &&
         filters.any("event", is_action) && filters.any("image", is_image) &&
         std::ranges::all_of(std::array{"container", "network", "volume"}, is_object) &&
         filters.has_labels(event.attributes);
}

Json inspect(const Event& event) {
  const std::int64_t time = to_nanoseconds(event.time);
  Json object = {{"Type", event.type},
                 {"Action", event.action},
                 {"Actor", {{"ID", event.id}, {"Attributes", event.attributes}}},
                 {"scope", "local"},
                 {"time", time / 1'000'000'000},
                 {"timeNano", time}};
  if (event.type == "container" || event.type == "image") {
    object["status"] = event.action;
    object["id"] = event.id;
  }
  if (event.type == "container") {
    object["from"] = event_attribute(event, "image");
  }
  return object;
}

std::string event_line(const Event& event) {
  std::vector<std::string> attributes;
  attributes.reserve(event.attributes.size());
  for (const auto& [name, value] : event.attributes) {
    attributes.push_back(fmt::format("{}={}", name, value));
  }
  return printable(fmt::format("{} {} {} {}{}", format_time(to_nanoseconds(event.time)), event.type,
                               event.action, event.id,
                               attributes.empty() ? "" : " (" + join(attributes, ", ") + ")"));
}

}  // namespace hutch::view
