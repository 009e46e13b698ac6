#include <algorithm>
#include <array>

#include "base/io.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/compose_races.hpp"
#include "runtime/docker/container_config.hpp"
#include "runtime/docker/endpoint_settings.hpp"
#include "runtime/docker/routes.hpp"
#include "runtime/view/container.hpp"

// The lifecycle of containers. As in Docker, a change is completed even if its client hangs up.
namespace hutch::docker {
namespace {

std::string checked_container_name(std::string_view text) {
  const std::string_view name = text.substr(text.starts_with('/') ? 1 : 0);
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789_.-";
  if (name.empty() || to_lower(name).find_first_not_of(letters) != std::string::npos ||
      name.find_first_of("_.-") == 0) {
    fail(ErrorCode::invalid_argument,
         "Invalid container name ({}), only [a-zA-Z0-9][a-zA-Z0-9_.-] are allowed",
         printable(text));
  }
  return std::string(name);
}

/// Testcontainers looks for this wording when it shares a container between processes.
void refuse_if_name_taken(const Engine& engine, const std::string& name) {
  if (const Result<Sandbox> holder = engine.sandboxes().find(name);
      holder && holder->session_id() == name) {
    fail(ErrorCode::conflict,
         R"(Conflict. The container name "/{}" is already in use by container "{}".)", name,
         holder->container_id());
  }
}

ImageInfo require_image(const Engine& engine, const std::string& image) {
  const std::optional<ImageInfo> found = view::unless_removed(engine.images().find(image));
  if (!found) {
    fail(ErrorCode::not_found, "No such image: {}", printable(image));
  }
  return *found;
}

StoreLookups lookups_in(const Engine& engine) {
  const auto network_name = [&engine](const std::string& network) {
    const auto found = view::unless_removed(engine.networks().find(network));
    if (!found) {
      fail(ErrorCode::invalid_argument, "network {} not found", printable(network));
    }
    return found->name;
  };
  const auto image_cmd = [&engine](const std::string& image) {
    const Json config = parse_json(unwrap(engine.images().config(require_image(engine, image).id)));
    return JsonObject(config).object("config").texts("Cmd");
  };
  return {network_name, image_cmd};
}

[[noreturn]] void fail_to_create(const Engine& engine, const SandboxConfig& config,
                                 const CreateOptions& options, const Error& error) {
  if (error.code() == ErrorCode::conflict && options.session_id) {
    refuse_if_name_taken(engine, *options.session_id);
  }
  if (error.code() == ErrorCode::not_found) {
    const ImageInfo image = require_image(engine, config.image_name);
    if (!config.platform.empty() && !image.platform.starts_with(config.platform)) {
      throw Error(error);
    }
  }
  // Clients answer a 404 with a pull, so that is only for the image.
  const bool is_bad_request =
      error.code() == ErrorCode::not_found || error.code() == ErrorCode::unsupported;
  throw StatusError(is_bad_request ? 400 : http_status_of(error), error.message());
}

void create_container(Call& call) {
  const Engine& engine = call.engine;
  NewContainer wanted = read_new_container(call.request.json(), lookups_in(engine));
  for (const std::string& link : wanted.links) {
    check_link(engine, link);
  }
  SandboxConfig& config = wanted.config;
  config.root = engine.root;
  config.image_stores = engine.image_stores;
  config.platform = call.request.text("platform");
  // Its supervisor then removes it even if this process is killed before it can.
  config.remove_on_exit = engine.note_labels(config.labels);
  CreateOptions options;
  if (const std::string name = call.request.text("name"); !name.empty()) {
    options.session_id = checked_container_name(name);
  }
  const Result<Sandbox> sandbox = create_sandbox(config, options);
  if (!sandbox) {
    fail_to_create(engine, config, options, sandbox.error());
  }
  call.response.send_json(201, {{"Id", sandbox->container_id()}, {"Warnings", wanted.warnings}});
}

bool has_stopped(SandboxStatus status) {
  return status == SandboxStatus::created || status == SandboxStatus::exited;
}

/// Docker's command line chooses its exit status by these words.
Error with_words_for_status(const Error& error) {
  if (error.code() == ErrorCode::command_not_found) {
    return with_context("executable file not found", error);
  }
  return error.code() == ErrorCode::command_not_executable
             ? with_context("permission denied", error)
             : error;
}

[[noreturn]] void fail_to_start(const Sandbox& sandbox, const Error& error) {
  // `docker run --rm` waits for the removal, whether or not the container has run.
  if (const auto report = sandbox.inspect(); report && parse_json(*report).at("auto_remove")) {
    (void)sandbox.remove({.force = false});
  }
  const Error reason = with_words_for_status(error);
  // A 409 would say that the container's state is the obstacle, and not a port that is taken.
  throw StatusError(reason.error_number() == EADDRINUSE ? 500 : http_status_of(reason),
                    reason.message());
}

void start_container(Call& call) {
  const Sandbox sandbox = call.engine.find_container(call.name);
  // Before version 1.24 the limits came here, and some clients can still send them.
  const Json body = call.request.json();
  JsonObject(body).refuse_unread();
  if (!call.request.text("checkpoint").empty()) {
    fail(ErrorCode::invalid_argument, "checkpoint is not supported: processes cannot be saved");
  }
  const Json created = creation_request(sandbox);
  JsonObject host(created.at("HostConfig"));
  note_compose_start(call, sandbox);
  const InterruptScope uninterrupted(nullptr);
  const Result<Process> started =
      sandbox.start_attached({.out = Output::null,
                              .err = Output::null,
                              .terminal_size = read_console_size(host).value_or(TerminalSize{})});
  if (started) {
    return call.response.send(204);
  }
  const SandboxInfo info = unwrap(sandbox.info());
  if (info.status == SandboxStatus::paused && !info.asleep) {
    fail(ErrorCode::conflict, "cannot start a paused container, try unpause instead");
  }
  if (has_stopped(info.status)) {
    fail_to_start(sandbox, started.error());
  }
  call.response.send(304);
}

Timeout read_stop_timeout(const Request& request) {
  const auto seconds = request.integer("t");
  if (!seconds) {
    return std::nullopt;
  }
  constexpr auto longest = std::chrono::floor<std::chrono::seconds>(no_stop_timeout);
  return *seconds < 0 ? longest : std::min(std::chrono::seconds(*seconds), longest);
}

std::optional<int> read_signal(const Request& request) {
  const std::string name = request.text("signal");
  return name.empty() ? std::nullopt : std::optional(unwrap(signal_number(name)));
}

void stop_container(Call& call) {
  const Sandbox sandbox = call.engine.find_container(call.name);
  const Timeout timeout = read_stop_timeout(call.request);
  const std::optional<int> signal = read_signal(call.request);
  const SandboxInfo info = unwrap(sandbox.info());
  if (has_stopped(info.status) && !info.starting) {
    return call.response.send(304);
  }
  unwrap(sandbox.stop(timeout, signal));
  call.response.send(204);
}

void restart_container(Call& call) {
  const InterruptScope uninterrupted(nullptr);
  unwrap(call.engine.find_container(call.name).restart(read_stop_timeout(call.request),
                                                       read_signal(call.request)));
  call.response.send(204);
}

void kill_container(Call& call) {
  unwrap(call.engine.find_container(call.name).kill(read_signal(call.request).value_or(SIGKILL)));
  call.response.send(204);
}

WaitCondition read_wait_condition(const Request& request) {
  const std::string name = request.text("condition");
  if (name.empty() || name == "not-running") {
    return WaitCondition::not_running;
  }
  if (name != "next-exit" && name != "removed") {
    fail(ErrorCode::invalid_argument, "invalid condition: {}", quote(name));
  }
  return name == "removed" ? WaitCondition::removed : WaitCondition::next_exit;
}

void wait_for_container(Call& call) {
  const WaitCondition condition = read_wait_condition(call.request);
  // `docker run` starts the container only when it has the head of this answer.
  const Result<ExitStatus> status = call.engine.find_container(call.name).wait_until(
      condition, {}, [&] { call.response.begin(json_type); });
  if (status || !call.response.has_begun()) {
    call.response.write_json({{"StatusCode", unwrap(status).code}, {"Error", nullptr}});
  } else {
    call.response.write_json({{"StatusCode", exit_status_for(ErrorCode::failed)},
                              {"Error", {{"Message", status.error().message()}}}});
  }
}

void remove_container(Call& call) {
  if (call.request.flag("link")) {
    fail(ErrorCode::invalid_argument, "link is not supported: a link is only a name on a network");
  }
  const InterruptScope uninterrupted(nullptr);
  unwrap(call.engine.find_container(call.name).remove({.force = call.request.flag("force"),
                                                       .timeout = std::chrono::milliseconds(0),
                                                       .volumes = call.request.flag("v")}));
  call.response.send(204);
}

void pause_container(Call& call) {
  unwrap(call.engine.find_container(call.name).pause());
  call.response.send(204);
}

void unpause_container(Call& call) {
  unwrap(call.engine.find_container(call.name).unpause());
  call.response.send(204);
}

void rename_container(Call& call) {
  const Sandbox sandbox = call.engine.find_container(call.name);
  unwrap(sandbox.rename(checked_container_name(call.request.text("name"))));
  call.response.send(204);
}

void update_container(Call& call) {
  const Sandbox sandbox = call.engine.find_container(call.name);
  unwrap(sandbox.update(read_container_update(call.request.json())));
  call.response.send_json(200, {{"Warnings", Json::array()}});
}

}  // namespace

Routes container_routes() {
  static constexpr std::array routes = {Route{"POST", "/containers/create", create_container},
                                        Route{"POST", "/containers/{}/start", start_container},
                                        Route{"POST", "/containers/{}/stop", stop_container},
                                        Route{"POST", "/containers/{}/restart", restart_container},
                                        Route{"POST", "/containers/{}/kill", kill_container},
                                        Route{"POST", "/containers/{}/wait", wait_for_container},
                                        Route{"DELETE", "/containers/{}", remove_container},
                                        Route{"POST", "/containers/{}/pause", pause_container},
                                        Route{"POST", "/containers/{}/unpause", unpause_container},
                                        Route{"POST", "/containers/{}/rename", rename_container},
                                        Route{"POST", "/containers/{}/update", update_container}};
  return routes;
}

}  // namespace hutch::docker
