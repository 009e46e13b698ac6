// The endpoints of Docker's classic builder.

#include "hutch/build.hpp"

#include <array>

#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/container_config.hpp"
#include "runtime/docker/image_requests.hpp"
#include "runtime/docker/json_object.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::docker {
namespace {

void refuse_parameter_if(bool is_asked_for, std::string_view name, std::string_view reason) {
  if (is_asked_for) {
    fail(ErrorCode::invalid_argument, "{} is not supported: {}", name, reason);
  }
}

/// Null if it is missing.
Json json_parameter(const Request& request, std::string_view name) {
  const std::string text = request.text(name);
  return text.empty() ? Json() : in_context(name, [&] { return parse_client_json(text); });
}

/// A name whose value is null is left out, as Docker does with an argument that was not set.
std::map<std::string, std::string> map_parameter(const Request& request, std::string_view name) {
  const Json given = json_parameter(request, name);
  std::map<std::string, std::string> values;
  for (const auto& entry : given.items()) {
    if (!given.is_object() || !(entry.value().is_string() || entry.value().is_null())) {
      fail(ErrorCode::invalid_argument, "{} must be a JSON object of texts", name);
    }
    if (entry.value().is_string()) {
      values[entry.key()] = entry.value();
    }
  }
  return values;
}

/// "rm" and "forcerm" are about containers that a build leaves behind, and it leaves none.
void refuse_build_parameters(const Request& request) {
  const auto differs = [&](std::string_view name, std::string_view usual) {
    return !request.text(name).empty() && request.text(name) != usual;
  };
  refuse_parameter_if(differs("version", "1"), "version",
                      "Hutch does not speak BuildKit's protocol; set DOCKER_BUILDKIT=0");
  refuse_parameter_if(differs("remote", ""), "remote", "send the context as the body");
  refuse_parameter_if(request.flag("squash"), "squash", "copy the files into a last stage");
  refuse_parameter_if(!is_zero(json_parameter(request, "cachefrom")), "cachefrom",
                      "steps are taken only from the store's own cache");
  refuse_parameter_if(!is_zero(json_parameter(request, "outputs")), "outputs",
                      "use 'hutch build -o'");
  refuse_parameter_if(differs("cgroupparent", ""), "cgroupparent", "Hutch chooses the cgroups");
  refuse_parameter_if(differs("securityopt", ""), "securityopt", "it is for Windows");
  refuse_parameter_if(differs("isolation", "default"), "isolation", "it is for Windows");
}

void read_build_limits(const Request& request, SandboxConfig& config) {
  const auto number = [&](std::string_view name) {
    const std::optional<std::int64_t> value = request.integer(name);
    return value == 0 ? std::nullopt : value;
  };
  const auto text = [&](std::string_view name) {
    return request.text(name).empty() ? std::nullopt : std::optional(request.text(name));
  };
  const auto size = [&](std::string_view name) { return number(name) ? text(name) : std::nullopt; };
  config.mem_limit = size("memory");
  config.memswap_limit = size("memswap");
  config.shm_size = size("shmsize");
  config.cpu_shares = number("cpushares");
  config.cpu_period = number("cpuperiod");
  config.cpu_quota = number("cpuquota");
  config.cpuset_cpus = text("cpusetcpus");
  config.cpuset_mems = text("cpusetmems");

  const Json query = {{"ulimits", json_parameter(request, "ulimits")}};
  JsonObject fields(query);
  config.ulimits = read_ulimits(fields, "ulimits");
}

/// The labels that give a container an allow-list or a vault do the same for RUN.
void read_build_network(const Request& request, DockerfileBuild& build) {
  SandboxConfig& config = build.config;
  config.labels = build.labels;
  const bool is_limited = apply_labels(config);
  config.labels.clear();
  config.extra_hosts = request.texts("extrahosts");

  const std::string mode = request.text("networkmode");
  const bool is_default = mode.empty() || mode == "default" || mode == "bridge";
  refuse_parameter_if(!is_default && mode != "none" && mode != "host", "networkmode " + quote(mode),
                      "a build's network is default, bridge, host or none");
  refuse_parameter_if(is_limited && mode == "host", "networkmode 'host'",
                      "an allow-list cannot be enforced on it");
  if (!is_default || is_limited) {
    config.network = is_default ? "limited" : mode;
  }
}

DockerfileBuild read_build(const Engine& engine, const Request& request) {
  refuse_build_parameters(request);
  DockerfileBuild build{.dockerfile = request.text("dockerfile"),
                        .target = request.text("target"),
                        .build_args = map_parameter(request, "buildargs"),
                        .labels = map_parameter(request, "labels"),
                        .names = request.texts("t"),
                        .credentials = read_registry_config(request)};
  build.config.root = engine.root;
  build.config.image_stores = engine.image_stores;
  build.config.platform = request.text("platform");
  build.config.pull = request.flag("pull") ? "always" : "missing";
  read_build_limits(request, build.config);
  read_build_network(request, build);
  return build;
}

/// Returns what the classic builder would print for the event, which may be nothing.
std::string classic_text(const BuildEvent& event) {
  switch (event.kind) {
    case BuildEvent::Kind::started:
      return event.steps == 0 ? fmt::format(" ---> {}\n", event.instruction)
                              : fmt::format("Step {}/{} : {}{}\n", event.step, event.steps,
                                            event.stage.empty() ? "" : "[" + event.stage + "] ",
                                            event.instruction);
    case BuildEvent::Kind::output:
      return event.text + "\n";
    case BuildEvent::Kind::warning:
      return fmt::format("[Warning] {}\n", event.text);
    case BuildEvent::Kind::finished:
      return event.cached ? " ---> Using cache\n" : "";
    default:
      return "";
  }
}

void build_image_of_context(Call& call) {
  DockerfileBuild build = read_build(call.engine, call.request);
  call.engine.note_labels(build.labels);
  const bool is_quiet = call.request.flag("q");
  const auto print = [&](const std::string& text) { call.response.write_json({{"stream", text}}); };
  // The first event comes when the Dockerfile has been read, so a fault in that has its own status.
  const auto report = [&](const BuildEvent& event) {
    call.response.begin(json_type);
    if (const std::string text = classic_text(event); !text.empty() && !is_quiet) {
      print(text);
    }
  };

  stream_progress(call.response, [&] {
    std::string id;
    call.request.read_through([&](BorrowedFd context) {
      build.context = ArchiveFile(context.get());
      const Result<ImageInfo> built =
          build_dockerfile(build, {.no_cache = call.request.flag("nocache"), .on_event = report});
      // To a client, 404 would mean that there is no such endpoint.
      if (!built && built.error().code() == ErrorCode::not_found) {
        throw StatusError(500, built.error().message());
      }
      id = unwrap(built).id;
    });
    if (is_quiet) {
      print(id + "\n");
      return;
    }
    call.response.write_json({{"aux", {{"ID", id}}}});
    print(fmt::format("Successfully built {}\n", view::short_id(id)));
    for (const std::string& name : build.names) {
      print(fmt::format("Successfully tagged {}\n", unwrap(parse_image_name(name)).familiar));
    }
  });
}

void prune_builds(Call& call) {
  constexpr std::string_view reason = "all of the cache that no image needs is removed";
  refuse_parameter_if(!is_zero(json_parameter(call.request, "filters")), "filters", reason);
  for (const char* name : {"keep-storage", "reserved-space", "max-used-space", "min-free-space"}) {
    refuse_parameter_if(call.request.integer(name).value_or(0) != 0, name, reason);
  }
  call.response.send_json(200, {{"CachesDeleted", nullptr},
                                {"SpaceReclaimed", unwrap(prune_build_cache(call.engine.root))}});
}

}  // namespace

Routes build_routes() {
  static constexpr std::array routes = {Route{"POST", "/build", build_image_of_context},
                                        Route{"POST", "/build/prune", prune_builds}};
  return routes;
}

}  // namespace hutch::docker
