#include <array>
#include <set>

#include "base/io.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/container_config.hpp"
#include "runtime/docker/stream_relay.hpp"
#include "runtime/view/container.hpp"

// Docker's exec instances are the core's prepared commands, so any server can continue with one.
// The core knows nothing of detach keys, so any that were chosen follow its id, in hex.
namespace hutch::docker {
namespace {

struct ExecInstance {
  Sandbox sandbox;
  std::string id;
  ExecInfo info;
  std::string detach_keys;
};

std::string keys_from_hex(std::string_view digits) {
  std::string keys;
  for (; digits.size() >= 2; digits.remove_prefix(2)) {
    keys += static_cast<char>(parse_integer<unsigned char>(digits.substr(0, 2), 16).value_or(0));
  }
  return keys;
}

ExecInstance find_exec(const Call& call) {
  constexpr std::size_t container_digits = 32;
  const std::string id = call.name.substr(0, 2 * container_digits);
  const auto sandbox =
      view::unless_removed(call.engine.sandboxes().find(id.substr(0, container_digits)));
  auto info = sandbox ? view::unless_removed(sandbox->exec_info(id)) : std::nullopt;
  if (!info) {
    fail(ErrorCode::not_found, "No such exec instance: {}", printable(call.name));
  }
  return {*sandbox, id, std::move(*info), keys_from_hex(call.name.substr(id.size()))};
}

/// A name without a value asks that the variable be unset. Docker's command line sends that for one
/// that it has no value for.
void read_exec_environment(JsonObject& wanted, const Sandbox& sandbox, ExecOptions& options) {
  std::set<std::string> unset;
  for (const std::string& entry : wanted.texts("Env")) {
    if (const Cut parts = cut(entry, '='); parts.after) {
      options.env[std::string(parts.before)] = *parts.after;
    } else {
      options.env.erase(entry);
      unset.insert(entry);
    }
  }
  const Json inherited = unset.empty() ? Json() : view::inspect(sandbox).at("Config").at("Env");
  for (const Json& entry : inherited) {
    const std::string name(cut(entry.get_ref<const std::string&>(), '=').before);
    if (unset.contains(name) && !options.env.contains(name)) {
      wanted.refuse("Env", fmt::format("it cannot unset the container's {}; give that a value, "
                                       "or use 'env -u'",
                                       quote(name)));
    }
  }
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
  read_exec_environment(wanted, sandbox, options);
  const std::string keys = wanted.text("DetachKeys");
  (void)read_detach_keys(keys, true);
  const std::vector<std::string> argv = wanted.texts("Cmd");
  // A start says again whether it is detached, and some SDKs repeat the container from the path.
  wanted.ignore({"Detach", "Container", "ContainerId"});
  wanted.refuse_unread();
  const std::string id = unwrap(sandbox.prepare_exec(argv, options)) +
                         to_hex(std::vector<unsigned char>(keys.begin(), keys.end()));
  call.response.send_json(201, {{"Id", id}});
}

void start_exec(Call& call) {
  const ExecInstance exec = find_exec(call);
  const Json body = call.request.json();
  // Docker reads no other field, and dockerode sends its own options along.
  JsonObject wanted(body);
  const bool detached = wanted.flag("Detach");
  // It is this flag that decides whether the output has headers, even if there is a terminal.
  const bool is_raw = wanted.flag("Tty");
  const bool has_terminal = exec.info.options.tty.has_value();
  const RelayOptions relay{.is_raw = is_raw,
                           .has_terminal = has_terminal,
                           .detach_keys = read_detach_keys(exec.detach_keys, has_terminal)};
  const Result<Process> process =
      exec.sandbox.start_exec(exec.id, {detached, read_console_size(wanted)});
  const bool has_failed_inside = !process && !exec.info.exit &&
                                 process.error().code() != ErrorCode::conflict &&
                                 find_exec(call).info.exit;
  if (detached || (!process && !has_failed_inside)) {
    unwrap(process);
    return call.response.send(200);
  }
  const Response::RawStream client = call.response.take_over(stream_type(call.request, is_raw));
  if (process) {
    return relay_streams(*process, client, relay);
  }
  // As in Docker, a command that cannot be run is one that says so and exits.
  std::string bytes;
  append_output(bytes, process.error().message() + "\r\n", false, is_raw);
  send_all(client.socket, bytes);
}

void resize_exec(Call& call) {
  const ExecInstance exec = find_exec(call);
  unwrap(exec.sandbox.resize_exec(exec.id, read_terminal_size(call.request)));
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
                           {"DetachKeys", exec.detach_keys},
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
