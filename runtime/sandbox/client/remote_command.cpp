#include "runtime/sandbox/client/remote_command.hpp"

#include <algorithm>
#include <csignal>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/exchange.hpp"
#include "base/interrupt.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/agent_session.hpp"

namespace hutch::sandbox {
namespace {

bool has_nul(const std::string& text) {
  return text.find('\0') != std::string::npos;
}

/// `request` is `command`, or holds it.
RemoteCommand start_command(const Handle& sandbox, const protocol::Exec& command,
                            const auto& request) {
  check_exec(command);
  if (!command.process.extra_input.empty()) {
    sandbox.require_current_supervisor("pass a command a long script or extra input");
  }
  update_memory_history(sandbox.store(), sandbox.record(), MemoryWrites::begin);
  HUTCH_DEBUG("asking the supervisor of {} to run a command", sandbox.record().id);
  Handle::Answer answer = sandbox.ask(request);
  RemoteCommand started(std::move(answer.channel), std::move(answer.message), command.streams);
  HUTCH_DEBUG("the command has started, as pid {}", started.pid);
  return started;
}

}  // namespace

RemoteCommand::RemoteCommand(Channel channel, Message started,
                             const protocol::StreamOptions& streams)
    : in(streams.in ? started.take_fd() : Fd()),
      out(streams.out ? started.take_fd() : Fd()),
      err(streams.err == Output::pipe ? started.take_fd() : Fd()),
      pid(started.as<protocol::Started>().pid),
      channel_(std::move(channel)) {}

protocol::Exited RemoteCommand::receive_exit() const {
  wait_interruptibly(ended());
  return channel_.peek().as<protocol::Exited>();
}

ExitStatus RemoteCommand::receive_synced_status() const {
  const protocol::Exited exited = receive_exit();
  if (!exited.sync_error.empty()) {
    fail(ErrorCode::failed, "the sandbox has ended with status {}, but {}", exited.status.code,
         exited.sync_error);
  }
  return exited.status;
}

void RemoteCommand::signal(int number, bool to_group) const {
  check_signal(number);
  unless_disconnected([&] { channel_.send(protocol::Signal{number, to_group}); });
}

void RemoteCommand::signal_all(int number) const {
  check_signal(number);
  unless_disconnected([&] { channel_.send(protocol::Signal{number, true, true}); });
}

void RemoteCommand::resize(TerminalSize size) const {
  unless_disconnected([&] { channel_.send(protocol::Resize{size}); });
}

void RemoteCommand::detach() const {
  // Our input must not close before the supervisor has read this.
  if (unless_disconnected([&] { channel_.send(protocol::Detach{}); })) {
    wait_interruptibly(ended());
  }
}

protocol::StreamOptions stream_options(const AttachOptions& attach) {
  protocol::StreamOptions streams = stream_options(attach.in, attach.out, attach.err);
  streams.keeps_input_open = attach.keeps_input_open;
  return streams;
}

protocol::StreamOptions stream_options(Input in, Output out, Output err) {
  if (out == Output::merge) {
    fail(ErrorCode::invalid_argument, "only stderr can be merged into the other stream");
  }
  return {in == Input::pipe, out == Output::pipe, err};
}

void check_exec(const protocol::Exec& request) {
  const spec::Process& process = request.process;
  if (process.args.empty()) {
    fail(ErrorCode::invalid_argument, "the command is empty");
  }
  if (std::ranges::any_of(process.args, has_nul) || std::ranges::any_of(process.env, has_nul) ||
      has_nul(process.cwd) || has_nul(process.user)) {
    fail(ErrorCode::invalid_argument, "a command and its settings cannot hold NUL characters");
  }
  constexpr std::size_t largest_extra_input = 32 << 20;
  if (process.extra_input.size() > largest_extra_input) {
    fail(ErrorCode::invalid_argument, "a script or extra input can have at most {}",
         format_size(largest_extra_input));
  }
  if (request.timeout && request.timeout->count() <= 0) {
    fail(ErrorCode::invalid_argument, "the timeout must be more than 0");
  }
}

RemoteCommand exec(const Handle& sandbox, const protocol::Exec& request) {
  return start_command(sandbox, request, request);
}

RemoteCommand start_prepared(const Handle& sandbox, const protocol::StartPrepared& request) {
  return start_command(sandbox, request.command, request);
}

std::string check_output(const Handle& sandbox, const std::vector<std::string>& argv,
                         const CheckOutputOptions& options) {
  const RemoteCommand command = exec(sandbox, {.process = {.args = argv, .cwd = "/"},
                                               .streams = {true, true, Output::pipe},
                                               .timeout = options.timeout,
                                               .ends_with_client = !options.stop_signal});
  std::string output;
  std::string errors;
  const auto keep_output = [&](std::string_view chunk) {
    if (output.append(chunk).size() > options.limit) {
      fail(ErrorCode::failed, "there is more than {}", format_size(options.limit));
    }
  };
  const auto keep_errors = [&](std::string_view chunk) {
    constexpr std::size_t longest = 4096;
    errors += chunk;
    errors.erase(0, errors.size() - std::min(errors.size(), longest));
  };
  try {
    exchange({command.in, command.out, command.err}, options.input, keep_output, keep_errors);
  } catch (const std::exception&) {
    if (options.stop_signal) {
      command.signal(*options.stop_signal, true);
    }
    throw;
  }
  const ExitStatus status = command.receive_status();
  if (status.timed_out) {
    fail(ErrorCode::timed_out, "the sandbox did not answer in time");
  }
  if (status.code != 0) {
    fail(status.code == options.usage_error ? ErrorCode::invalid_argument : ErrorCode::failed, "{}",
         last_line(errors).value_or(fmt::format("a command ended with {}", status.code)));
  }
  return output;
}

std::vector<std::string> to_checked_entries(const Variables& variables) {
  in_context("the environment", [&] { check_variables(variables); });
  return to_entries(variables);
}

}  // namespace hutch::sandbox
