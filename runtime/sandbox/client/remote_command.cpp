#include "runtime/sandbox/client/remote_command.hpp"

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/units.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/agent_session.hpp"

namespace hutch::sandbox {
namespace {

void send_unless_ended(const Channel& channel, const auto& message) {
  try {
    channel.send(message);
  } catch (const Error& error) {
    if (!is_disconnection(error)) {
      throw;
    }
  }
}

void check_signal(int number) {
  if (number <= 0 || number > SIGRTMAX) {
    fail(ErrorCode::invalid_argument, "there is no signal {}", number);
  }
}

bool has_nul(const std::string& text) {
  return text.find('\0') != std::string::npos;
}

void check_request(const protocol::Exec& request) {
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

}  // namespace

RemoteCommand::RemoteCommand(Channel channel, Message started,
                             const protocol::StreamOptions& wiring)
    : in(wiring.in ? started.take_fd() : Fd()),
      out(wiring.out ? started.take_fd() : Fd()),
      err(wiring.err == Output::pipe ? started.take_fd() : Fd()),
      pid(started.as<protocol::Started>().pid),
      channel_(std::move(channel)) {}

ExitStatus RemoteCommand::receive_status() const {
  wait_interruptibly(ended());
  return channel_.peek().as<protocol::Exited>().status;
}

void RemoteCommand::signal(int number, bool to_group) const {
  check_signal(number);
  send_unless_ended(channel_, protocol::Signal{number, to_group});
}

void RemoteCommand::signal_all(int number) const {
  check_signal(number);
  send_unless_ended(channel_, protocol::Signal{number, true, true});
}

void RemoteCommand::resize(TerminalSize size) const {
  send_unless_ended(channel_, protocol::Resize{size});
}

RemoteCommand exec(const Handle& sandbox, const protocol::Exec& request) {
  check_request(request);
  if (!request.process.extra_input.empty()) {
    sandbox.require_current_supervisor("pass a command a long script or extra input");
  }
  revise_memories(sandbox.store(), sandbox.record(), Turn::begins);
  Handle::Answer answer = sandbox.ask(request);
  return {std::move(answer.channel), std::move(answer.message), request.wiring};
}

std::vector<std::string> to_checked_entries(const Variables& variables) {
  in_context("the environment", [&] { check_variables(variables); });
  return to_entries(variables);
}

}  // namespace hutch::sandbox
