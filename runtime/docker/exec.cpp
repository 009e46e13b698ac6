#include <array>

#include "base/io.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/container_config.hpp"
#include "runtime/docker/stream_relay.hpp"
#include "runtime/view/container.hpp"

// Docker's exec instances are the core's prepared commands, so any server can continue with one.
namespace hutch::docker {
namespace {

struct ExecInstance {
  Sandbox sandbox;
  ExecInfo info;
};

ExecInstance find_exec(const Call& call) {
  constexpr std::size_t container_digits = 32;
  const auto sandbox =
      view::unless_removed(call.engine.sandboxes().find(call.name.substr(0, container_digits)));
  auto info = sandbox ? view::unless_removed(sandbox->exec_info(call.name)) : std::nullopt;
  if (!info) {
    fail(ErrorCode::not_found, "No such exec instance: {}", printable(call.name));
  }
  return {*sandbox, std::move(*info)};
}

void create_exec(Call& call) {
  const Sandbox sandbox = call.engine.find_container(call.name);
  const Json body = call.request.json();
  JsonObject wanted(body);
  ExecOptions options{.cwd = wanted.text("WorkingDir"),
                      .user = wanted.text("User"),
                      .in = wanted.flag("AttachStdin") ? Input::pipe : Input::null,
                      .out = wanted.flag("AttachStdout") ? Output::pipe : Output::null,
                      .err = wanted.flag("AttachStderr") ? Output::pipe : Output::null};
  if (const auto size = read_console_size(wanted); wanted.flag("Tty")) {
    options.tty = size.value_or(TerminalSize{});
  }
  for (const std::string& entry : wanted.texts("Env")) {
    // Docker's command line sends the bare name for a variable that it has no value for.
    if (const Cut parts = cut(entry, '='); parts.after) {
      options.env[std::string(parts.before)] = *parts.after;
    }
  }
  const std::vector<std::string> argv = wanted.texts("Cmd");
  // A start says again whether it is detached, and some SDKs repeat the container from the path.
  // Docker's command line watches for its keys itself, and then hangs up.
  wanted.ignore({"Detach", "DetachKeys", "Container", "ContainerId"});
  wanted.refuse_unread();
  call.response.send_json(201, {{"Id", unwrap(sandbox.prepare_exec(argv, options))}});
}

void start_exec(Call& call) {
  const ExecInstance exec = find_exec(call);
  const Json body = call.request.json();
  // Docker reads no other field, and dockerode sends its own options along.
  JsonObject wanted(body);
  const bool detached = wanted.flag("Detach");
  // It is this flag that decides whether the output has headers, even if there is a terminal.
  const bool is_raw = wanted.flag("Tty");
  const Result<Process> process =
      exec.sandbox.start_exec(call.name, {detached, read_console_size(wanted)});
  const bool has_failed_inside = !process && !exec.info.exit &&
                                 process.error().code() != ErrorCode::conflict &&
                                 find_exec(call).info.exit;
  if (detached || (!process && !has_failed_inside)) {
    unwrap(process);
    return call.response.send(200);
  }
  const Response::RawStream client = call.response.take_over(stream_type(call.request, is_raw));
  if (process) {
    const bool has_terminal = exec.info.options.tty.has_value();
    return relay_streams(*process, client, {.is_raw = is_raw, .has_terminal = has_terminal});
  }
  // As in Docker, a command that cannot be run is one that says so and exits.
  std::string bytes;
  append_output(bytes, process.error().message() + "\r\n", false, is_raw);
  send_all(client.socket, bytes);
}

void resize_exec(Call& call) {
  unwrap(find_exec(call).sandbox.resize_exec(call.name, read_terminal_size(call.request)));
  call.response.send(200);
}

void inspect_exec(Call& call) {
  const ExecInstance exec = find_exec(call);
  const ExecInfo& info = exec.info;
  const ExecOptions& options = info.options;
  call.response.send_json(200,
                          {{"ID", call.name},
                           {"ContainerID", exec.sandbox.container_id()},
                           {"Running", info.running},
                           {"ExitCode", info.exit ? Json(info.exit->code) : Json()},
                           {"Pid", info.pid},
                           {"OpenStdin", options.in == Input::pipe},
                           {"OpenStdout", options.out == Output::pipe},
                           {"OpenStderr", options.err == Output::pipe},
                           {"CanRemove", false},
                           {"DetachKeys", ""},
                           {"ProcessConfig",
                            {{"entrypoint", info.argv.at(0)},
                             {"arguments", std::vector(info.argv.begin() + 1, info.argv.end())},
                             {"tty", options.tty.has_value()},
                             {"user", options.user},
                             {"privileged", false}}}});
}

}  // namespace

Routes exec_routes() {
  static constexpr std::array routes = {Route{"POST", "/containers/{}/exec", create_exec},
                                        Route{"POST", "/exec/{}/start", start_exec},
                                        Route{"POST", "/exec/{}/resize", resize_exec},
                                        Route{"GET", "/exec/{}/json", inspect_exec}};
  return routes;
}

}  // namespace hutch::docker
