#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/script.hpp"
#include "runtime/sandbox/state/prepared_commands.hpp"

namespace hutch {
namespace {

sandbox::protocol::Exec to_exec_request(const std::vector<std::string>& argv,
                                        const ExecOptions& options) {
  return {{.args = argv,
           .env = sandbox::to_checked_entries(options.env),
           .cwd = options.cwd,
           .user = options.user,
           .terminal = options.tty,
           .extra_input = options.extra_input},
          sandbox::stream_options(options.in, options.out, options.err),
          options.timeout,
          options.kill_on_drop};
}

ExecOptions to_exec_options(const sandbox::protocol::Exec& request) {
  const spec::Process& process = request.process;
  ExecOptions options{.cwd = process.cwd,
                      .user = process.user,
                      .in = request.streams.in ? Input::pipe : Input::null,
                      .out = request.streams.out ? Output::pipe : Output::null,
                      .err = request.streams.err,
                      .tty = process.terminal,
                      .timeout = request.timeout,
                      .extra_input = process.extra_input,
                      .kill_on_drop = request.ends_with_client};
  for (const std::string& entry : process.env) {
    const Cut parts = cut(entry, '=');
    options.env.emplace(parts.before, parts.after.value_or(""));
  }
  return options;
}

}  // namespace

Result<Process> Sandbox::exec(const std::vector<std::string>& argv,
                              const ExecOptions& options) const {
  return guarded([&] {
    sandbox::protocol::Exec request = to_exec_request(argv, options);
    const auto start = [&](spec::Process process) {
      request.process = std::move(process);
      return sandbox::exec(impl_->handle, request);
    };
    return Core::wrap(options.shell ? start_script(request.process, start) : start(request.process),
                      options.tty.has_value());
  });
}

Result<std::string> Sandbox::check_output(const std::vector<std::string>& argv,
                                          const CheckOutputOptions& options) const {
  return guarded([&] { return sandbox::check_output(impl_->handle, argv, options); });
}

Result<std::string> Sandbox::prepare_exec(const std::vector<std::string>& argv,
                                          const ExecOptions& options) const {
  return guarded([&] {
    const sandbox::protocol::Exec request = to_exec_request(argv, options);
    sandbox::check_exec(request);
    if (options.shell) {
      fail(ErrorCode::invalid_argument, "a prepared command must name its shell, as in sh -c");
    }
    const sandbox::State state = impl_->handle.running_state();
    if (state.status == sandbox::Status::paused && !is_asleep(impl_->handle.record(), state)) {
      fail(ErrorCode::conflict, "the sandbox {} is paused; unpause it first", quote(session_id()));
    }
    const sandbox::Directory directory = impl_->handle.directory();
    return sandbox::PreparedCommands(directory).add(container_id(), request, state);
  });
}

Result<Process> Sandbox::start_exec(const std::string& id, const StartExecOptions& options) const {
  return guarded([&] {
    const sandbox::Directory directory = impl_->handle.directory();
    sandbox::protocol::StartPrepared request{id,
                                             sandbox::PreparedCommands(directory).read_request(id)};
    std::optional<TerminalSize>& terminal = request.command.process.terminal;
    if (terminal && options.terminal_size) {
      terminal = options.terminal_size;
    }
    if (options.detached) {
      request.command.streams = {};
    }
    return Core::wrap(sandbox::start_prepared(impl_->handle, request), terminal.has_value());
  });
}

Result<ExecInfo> Sandbox::exec_info(const std::string& id) const {
  return guarded([&] {
    const sandbox::Directory directory = impl_->handle.directory();
    const sandbox::PreparedCommands prepared(directory);
    const sandbox::protocol::Exec request = prepared.read_request(id);
    ExecInfo info{request.process.args, to_exec_options(request)};
    // The state is read first, so a command that ended before its sandbox has its own status.
    const sandbox::State state = impl_->handle.state();
    if (const auto status = prepared.try_read_status(id)) {
      info.running = status->is_running(state);
      info.pid = status->pid;
      if (!info.running) {
        info.exit = status->exit.value_or(sandbox::killed_status);
      }
    }
    return info;
  });
}

Result<void> Sandbox::resize_exec(const std::string& id, TerminalSize size) const {
  return guarded([&] {
    if (unwrap(exec_info(id)).running) {
      (void)impl_->handle.try_ask(sandbox::protocol::ResizePrepared{id, size});
    }
  });
}

}  // namespace hutch
