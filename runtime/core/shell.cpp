#include "hutch/shell.hpp"

#include <algorithm>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/core/impl.hpp"
#include "runtime/core/run.hpp"
#include "runtime/sandbox/state/agent_session.hpp"
#include "runtime/sandbox/state/shell_protocol.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch {
namespace {

std::vector<sandbox::protocol::ShellState> list_shells(const sandbox::Handle& handle) {
  try {
    return handle.ask(sandbox::protocol::ListShells{})
        .message.as<sandbox::protocol::ShellList>()
        .shells;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_running) {
      throw;
    }
    return {};
  }
}

}  // namespace

struct Shell::Impl {
  [[nodiscard]] sandbox::protocol::ShellState open() const {
    return handle.ask(origin).message.as<sandbox::protocol::ShellState>();
  }

  [[nodiscard]] sandbox::RemoteCommand start(const std::string& command,
                                             const sandbox::protocol::StreamOptions& streams,
                                             Timeout timeout) const {
    if (constexpr std::size_t longest = 32 << 20; command.size() > longest) {
      fail(ErrorCode::invalid_argument, "a command can have at most {}", format_size(longest));
    }
    sandbox::check_exec({.process = {.args = {command}}, .timeout = timeout});
    sandbox::update_memory_history(handle.store(), handle.record(), sandbox::MemoryWrites::begin);
    auto answer = handle.ask(sandbox::protocol::RunInShell{origin, command, streams, timeout});
    return {std::move(answer.channel), std::move(answer.message), streams};
  }

  sandbox::Handle handle;
  /// If the shell has gone, the next starts as it did.
  sandbox::protocol::OpenShell origin;
};

Result<Shell> Sandbox::shell(const std::string& name, const ShellOptions& options) const {
  return guarded([&] {
    in_context("the shell's name", [&] { workspace::check_name(name); });
    spec::Process process{.args = {options.program},
                          .env = sandbox::to_checked_entries(options.env),
                          .cwd = options.cwd,
                          .user = options.user};
    sandbox::check_exec({process});
    std::erase(process.args, "");
    Shell::Impl shell{impl_->handle, {name, std::move(process)}};
    shell.origin = shell.open().origin;
    return Shell(std::make_shared<Shell::Impl>(std::move(shell)));
  });
}

Result<std::vector<Shell>> Sandbox::shells() const {
  return guarded([&] {
    std::vector<Shell> shells;
    for (const sandbox::protocol::ShellState& one : list_shells(impl_->handle)) {
      shells.push_back(
          Shell(std::make_shared<Shell::Impl>(Shell::Impl{impl_->handle, one.origin})));
    }
    std::ranges::sort(shells, {}, &Shell::name);
    return shells;
  });
}

const std::string& Shell::name() const noexcept {
  return impl_->origin.shell;
}

ShellOptions Shell::options() const {
  const spec::Process& process = impl_->origin.process;
  ShellOptions options{.cwd = process.cwd, .user = process.user, .program = join(process.args, "")};
  for (const std::string& entry : process.env) {
    const auto [name, value] = cut(entry, '=');
    options.env.emplace(name, value.value_or(""));
  }
  return options;
}

Result<Pending<RunResult>> Shell::begin_run(const std::string& command,
                                            const ShellRunOptions& options) const {
  return guarded([&] {
    const auto streams = streams_to_collect(options.input, options.merge_output);
    return collect_result(impl_->start(command, streams, options.timeout), options.input,
                          options.output_limit);
  });
}

Result<RunResult> Shell::run(const std::string& command, const ShellRunOptions& options) const {
  return guarded([&] { return unwrap(unwrap(begin_run(command, options)).wait()); });
}

Result<Process> Shell::exec(const std::string& command, const ExecOptions& options) const {
  return guarded([&] {
    if (!options.env.empty() || !options.cwd.empty() || !options.user.empty() || options.tty ||
        !options.extra_input.empty()) {
      fail(ErrorCode::invalid_argument, "a shell's command takes only streams and a timeout");
    }
    const auto streams = sandbox::stream_options(options.in, options.out, options.err);
    return Core::wrap(impl_->start(command, streams, options.timeout), false);
  });
}

Result<std::string> Shell::directory() const {
  return guarded([&] {
    // Unlike opening it, this lets the sandbox sleep on.
    for (const sandbox::protocol::ShellState& one : list_shells(impl_->handle)) {
      if (one.origin.shell == name()) {
        return one.directory;
      }
    }
    return impl_->open().directory;
  });
}

Result<void> Shell::remove() const {
  return guarded([&] { impl_->handle.ask(sandbox::protocol::RemoveShell{name()}); });
}

}  // namespace hutch
