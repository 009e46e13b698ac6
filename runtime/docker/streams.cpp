#include <algorithm>
#include <array>

#include "base/io.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/stream_relay.hpp"

// The streams of a container's own command: its log, and attaching to it.
namespace hutch::docker {
namespace {

void send_log(const LogReader& log, bool has_terminal,
              const std::function<void(std::string_view)>& send) {
  for (LogChunk chunk = unwrap(log.read()); !chunk.data.empty(); chunk = unwrap(log.read())) {
    // Clients take each frame of a log for one line.
    std::string bytes;
    for (std::string_view rest = chunk.data; !rest.empty();) {
      const std::size_t size = std::min(rest.find('\n'), rest.size() - 1) + 1;
      append_output(bytes, rest.substr(0, size), chunk.is_stderr, has_terminal);
      rest.remove_prefix(size);
    }
    send(bytes);
  }
}

void show_container_log(Call& call) {
  const Request& request = call.request;
  // As in Docker, any "tail" that is no count means all.
  const LogOptions options{.tail = parse_integer<std::size_t>(request.text("tail")),
                           .follow = request.flag("follow"),
                           .out = request.flag("stdout"),
                           .err = request.flag("stderr"),
                           .since = request.time("since"),
                           .until = request.time("until"),
                           .timestamps = request.flag("timestamps"),
                           .ends_with_run = true};
  if (!options.out && !options.err) {
    fail(ErrorCode::invalid_argument, "choose at least one of stdout and stderr");
  }
  const Sandbox sandbox = call.engine.find_container(call.name);
  const bool has_terminal = unwrap(sandbox.info()).terminal;
  const LogReader log = unwrap(sandbox.open_logs(options));
  call.response.begin(stream_type(request, has_terminal));
  send_log(log, has_terminal, [&](std::string_view bytes) { call.response.write(bytes); });
}

/// Whether the end of the first client's input is the end of the command's.
bool takes_input_once(const Sandbox& sandbox) {
  return creation_request(sandbox).at("Config").value("StdinOnce", Json()) == true;
}

void attach_to_container(Call& call) {
  const Request& request = call.request;
  const Sandbox sandbox = call.engine.find_container(call.name);
  const SandboxInfo info = unwrap(sandbox.info());
  if ((info.status == SandboxStatus::paused && !info.asleep) ||
      info.status == SandboxStatus::restarting) {
    fail(ErrorCode::conflict, "container {} is {}; attach when it is running", sandbox.session_id(),
         name_of(info.status));
  }
  RelayOptions relay{.is_raw = info.terminal,
                     .has_terminal = info.terminal,
                     .keeps_input_open = info.terminal || !takes_input_once(sandbox),
                     .detach_keys = read_detach_keys(request.text("detachKeys"), info.terminal)};
  const bool wants_log = request.flag("logs");
  // Only the log can give what was written and what will be, with no gap and nothing twice.
  const bool follows_log =
      wants_log && !request.flag("stdin") && (info.status == SandboxStatus::running || info.asleep);
  const LogOptions streams{.follow = follows_log && request.flag("stream"),
                           .out = request.flag("stdout"),
                           .err = request.flag("stderr"),
                           .ends_with_run = true};
  Response::RawStream client;
  const auto begin = [&] {
    client = call.response.take_over(stream_type(request, info.terminal));
    if (wants_log) {
      send_log(unwrap(sandbox.open_logs(streams)), info.terminal,
               [&](std::string_view bytes) { send_all(client.socket, bytes); });
    }
  };
  if (follows_log || !request.flag("stream")) {
    return begin();
  }
  const Process process =
      unwrap(sandbox.attach_streams({.in = request.flag("stdin") ? Input::pipe : Input::null,
                                     .out = streams.out ? Output::pipe : Output::null,
                                     .err = streams.err ? Output::pipe : Output::null,
                                     .keeps_input_open = relay.keeps_input_open},
                                    begin));
  relay_streams(process, client, std::move(relay));
}

void resize_container(Call& call) {
  const Sandbox sandbox = call.engine.find_container(call.name);
  const TerminalSize size = read_terminal_size(call.request);
  const Process process =
      unwrap(sandbox.attach_streams({.out = Output::null, .err = Output::null}));
  if (unwrap(sandbox.info()).terminal) {
    unwrap(process.resize(size));
    // This returns once the supervisor has read all that we have sent.
    unwrap(process.detach());
  }
  call.response.send(200);
}

}  // namespace

Routes stream_routes() {
  static constexpr std::array routes = {Route{"GET", "/containers/{}/logs", show_container_log},
                                        Route{"POST", "/containers/{}/attach", attach_to_container},
                                        Route{"POST", "/containers/{}/resize", resize_container}};
  return routes;
}

}  // namespace hutch::docker
