#include "images/format/config.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/timestamp.hpp"
#include "base/units.hpp"
#include "images/format/document.hpp"
#include "images/limits.hpp"

namespace hutch::images {
namespace {

using Strings = std::vector<std::string>;

/// Docker once wrote a command of one word as a string.
Strings read_command(const Json& config, const std::string& key) {
  const Json& value = member(config, key);
  return value.is_string() ? Strings{value.get<std::string>()}
                           : member_or_empty<Strings>(config, key);
}

/// The durations are nanoseconds.
constexpr std::array health_durations = {std::pair("Interval", &HealthCheck::interval),
                                         std::pair("Timeout", &HealthCheck::timeout),
                                         std::pair("StartPeriod", &HealthCheck::start_period),
                                         std::pair("StartInterval", &HealthCheck::start_interval)};

std::optional<HealthCheck> read_healthcheck(const Json& json) {
  if (json.is_null()) {
    return std::nullopt;
  }
  const auto number = [&](const char* key) {
    return std::clamp<std::int64_t>(member_or_empty<std::int64_t>(json, key), 0, INT64_MAX / 2);
  };
  HealthCheck check{.test = member_or_empty<Strings>(json, "Test"), .retries = number("Retries")};
  for (const auto& [key, field] : health_durations) {
    check.*field =
        std::chrono::ceil<std::chrono::milliseconds>(std::chrono::nanoseconds(number(key)));
  }
  return check;
}

Json write_healthcheck(const HealthCheck& check) {
  Json json = {{"Test", check.test}};
  for (const auto& [key, field] : health_durations) {
    if ((check.*field).count() != 0) {
      json[key] = std::chrono::nanoseconds(check.*field).count();
    }
  }
  if (check.retries != 0) {
    json["Retries"] = check.retries;
  }
  return json;
}

/// Go writes a set as an object whose values are empty.
Strings read_set(const Json& config, const std::string& key) {
  Strings members;
  for (const auto& entry : member_or_empty<Json::object_t>(config, key)) {
    members.push_back(entry.first);
  }
  return members;
}

/// As in Docker, an image keeps all the members that its parent has.
void add_to_set(Json& config, const char* key, const Strings& members) {
  for (const std::string& one : members) {
    config[key][one] = Json::object();
  }
}

RunConfig read_run_config(const Json& json) {
  return {.env = member_or_empty<Strings>(json, "Env"),
          .user = member_or_empty(json, "User"),
          .working_dir = member_or_empty(json, "WorkingDir"),
          .entrypoint = read_command(json, "Entrypoint"),
          .cmd = read_command(json, "Cmd"),
          .stop_signal = member_or_empty(json, "StopSignal"),
          .labels = member_or_empty<std::map<std::string, std::string>>(json, "Labels"),
          .healthcheck = read_healthcheck(member(json, "Healthcheck")),
          .shell = read_command(json, "Shell"),
          .volumes = read_set(json, "Volumes"),
          .exposed_ports = read_set(json, "ExposedPorts")};
}

template <class T>
void set_or_erase(Json& object, const char* key, const T& value) {
  if (value.empty()) {
    object.erase(key);
  } else {
    object[key] = value;
  }
}

void write_run_config(const RunConfig& config, Json& json) {
  if (!json.is_object()) {
    json = Json::object();
  }
  set_or_erase(json, "Env", config.env);
  set_or_erase(json, "User", config.user);
  set_or_erase(json, "WorkingDir", config.working_dir);
  set_or_erase(json, "Entrypoint", config.entrypoint);
  set_or_erase(json, "Cmd", config.cmd);
  set_or_erase(json, "StopSignal", config.stop_signal);
  set_or_erase(json, "Labels", config.labels);
  // The records of release 0.1 lack these two, so an empty one must not erase the base's.
  if (config.healthcheck) {
    json["Healthcheck"] = write_healthcheck(*config.healthcheck);
  }
  if (!config.shell.empty()) {
    json["Shell"] = config.shell;
  }
  add_to_set(json, "Volumes", config.volumes);
  add_to_set(json, "ExposedPorts", config.exposed_ports);
  for (const std::string& trigger : config.on_build) {
    json["OnBuild"].push_back(trigger);
  }
}

Record read_record(const Json& json) {
  Record record{.platform = Platform::normalized(member_or_empty(json, "os"),
                                                 member_or_empty(json, "architecture"),
                                                 member_or_empty(json, "variant")),
                .created = member_or_empty(json, "created"),
                .config = read_run_config(member(json, "config"))};
  const Json& diff_ids = member(json.at("rootfs"), "diff_ids");
  if (diff_ids.size() > limits::layers) {
    fail(ErrorCode::invalid_argument, "it has {} layers, which is more than the limit of {}",
         diff_ids.size(), limits::layers);
  }
  for (const Json& diff_id : diff_ids) {
    record.diff_ids.push_back(Digest::parse(diff_id.get<std::string>()));
  }
  return record;
}

/// As in Docker, the fraction has no zeros at its end.
void set_created(Json& object, std::int64_t nanoseconds) {
  std::string text = format_time(nanoseconds);
  text.resize(text.find_last_not_of("0Z") + 1);
  if (text.ends_with('.')) {
    text.pop_back();
  }
  object["created"] = text + "Z";
}

/// Returns the config's history, with an empty entry for each layer that it leaves out. Docker
/// refuses a history that accounts for only some of the layers.
Json complete_history(const Json& config) {
  Json history = member_or_empty<Json::array_t>(config, "history");
  std::size_t listed = 0;
  for (const Json& entry : history) {
    listed += member(entry, "empty_layer") == true ? 0 : 1;
  }
  for (; listed < member(config.at("rootfs"), "diff_ids").size(); ++listed) {
    history.push_back(Json::object());
  }
  return history;
}

}  // namespace

Record parse_config(std::string_view text) {
  Record record = read_document(text, "the image's config", read_record);
  record.id = Digest::of(text);
  record.revision = Record::current_revision;
  return record;
}

std::string empty_config(const Platform& platform) {
  Json json = {{"os", platform.os},
               {"architecture", platform.architecture},
               {"rootfs", {{"type", "layers"}, {"diff_ids", Json::array()}}}};
  set_or_erase(json, "variant", platform.variant);
  return json.dump();
}

std::string extend_config(std::string_view base, const Step& step) {
  return read_document(base, "the image's config", [&](Json json) {
    Json& diff_ids = json["rootfs"]["diff_ids"];
    json["created"] = format_time(now_in_nanoseconds());
    set_or_erase(json, "author", step.author);
    write_run_config(step.config, json["config"]);

    Json history = complete_history(json);
    Json entry = {{"created", json["created"]}, {"created_by", step.created_by}};
    set_or_erase(entry, "author", step.author);
    set_or_erase(entry, "comment", step.comment);
    history.push_back(std::move(entry));
    json["history"] = std::move(history);
    diff_ids.push_back(step.diff_id.text());
    return json.dump();
  });
}

BaseConfig parse_base_config(std::string_view text) {
  return read_document(text, "the image's config", [](const Json& json) {
    Record record = read_record(json);
    record.config.on_build = member_or_empty<Strings>(member(json, "config"), "OnBuild");
    return BaseConfig{std::move(record.platform), std::move(record.config),
                      member_or_empty(json, "author")};
  });
}

std::string built_config(std::string_view base, const BuiltImage& image) {
  std::string text = read_document(base, "the image's config", [&](Json json) {
    set_or_erase(json, "author", image.author);
    write_run_config(image.config, json["config"]);
    set_or_erase(json["config"], "OnBuild", image.config.on_build);

    Json history = complete_history(json);
    Json& diff_ids = json["rootfs"]["diff_ids"];
    for (const BuiltImage::Entry& step : image.history) {
      Json entry = {{"created_by", step.created_by}};
      if (step.created) {
        set_created(entry, *step.created);
      } else {
        set_or_erase(entry, "created", member_or_empty(json, "created"));
      }
      if (step.diff_id) {
        diff_ids.push_back(step.diff_id->text());
      } else {
        entry["empty_layer"] = true;
      }
      history.push_back(std::move(entry));
    }
    set_or_erase(json, "history", history);
    if (image.created) {
      set_created(json, *image.created);
    }
    return json.dump();
  });
  if (text.size() > limits::config_size) {
    fail(ErrorCode::invalid_argument, "the image's config is larger than the limit of {}",
         format_size(limits::config_size));
  }
  return text;
}

void require_layer_count(const Record& record, std::size_t listed) {
  if (listed != record.diff_ids.size()) {
    fail(ErrorCode::invalid_argument, "its manifest lists {} layers, but its config {}", listed,
         record.diff_ids.size());
  }
}

void require_platform(const Record& record, const std::string& asked, Warnings& warnings) {
  const Platform& offered = record.platform;
  if (!offered.os.empty() && offered.os != "linux") {
    fail(ErrorCode::unsupported, "the image is for {}, and Hutch runs Linux images only",
         quote(offered.text()));
  }
  const Platform wanted = Platform::parse(asked);
  if (offered.architecture.empty() || wanted.distance_to(offered)) {
    return;
  }
  const std::string mismatch =
      fmt::format("the image is for {}, not {}", quote(offered.text()), wanted.text());
  if (!asked.empty()) {
    fail(ErrorCode::not_found, "{}; change or drop --platform", mismatch);
  }
  warnings.add("platform", mismatch + ", so it runs only under emulation");
}

}  // namespace hutch::images
