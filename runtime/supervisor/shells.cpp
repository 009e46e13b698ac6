#include "runtime/supervisor/shells.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/sandbox/plan/process.hpp"

namespace hutch::sandbox {
namespace {

bool start_alike(const spec::Process& one, const spec::Process& other) {
  return std::tie(one.args, one.env, one.cwd, one.user) ==
         std::tie(other.args, other.env, other.cwd, other.user);
}

}  // namespace

bool is_shell_request(const Message& request) {
  return request.is<protocol::OpenShell>() || request.is<protocol::RunInShell>() ||
         request.is<protocol::ListShells>() || request.is<protocol::RemoveShell>();
}

void Shells::handle(Connection& connection, const Message& request, const ShellHost& host,
                    const Record& record, bool is_paused) {
  const auto refuse_if_paused = [&] {
    if (is_paused) {
      fail(ErrorCode::conflict, "the sandbox {} is paused; unpause it first", quote(record.name));
    }
  };
  if (request.is<protocol::RunInShell>()) {
    refuse_if_paused();
    auto run = request.as<protocol::RunInShell>();
    LastingShell& shell = find_or_add(run.shell, host, record);
    shell.run(connection.hand_over(), std::move(run));
  } else if (request.is<protocol::OpenShell>()) {
    const auto open = request.as<protocol::OpenShell>();
    if (find(open.shell) == nullptr) {
      refuse_if_paused();
    }
    LastingShell& shell = find_or_add(open, host, record);
    shell.open(connection.hand_over());
  } else if (request.is<protocol::RemoveShell>()) {
    const std::string name = request.as<protocol::RemoveShell>().shell;
    LastingShell* shell = find(name);
    if (shell == nullptr) {
      fail(ErrorCode::not_found, "the sandbox {} has no shell {}", quote(record.name), quote(name));
    }
    shell->remove(connection.hand_over());
  } else {
    connection.send(list());
  }
}

LastingShell* Shells::find(const std::string& name) {
  const auto found = std::ranges::find_if(shells_, [&](const LastingShell& shell) {
    return shell.state().origin.shell == name && !shell.is_being_removed();
  });
  return found == shells_.end() ? nullptr : &*found;
}

LastingShell& Shells::find_or_add(const protocol::OpenShell& request, const ShellHost& host,
                                  const Record& record) {
  LastingShell* shell = find(request.shell);
  if (shell == nullptr) {
    shell = &shells_.emplace_back(host, request, exec_process(record, request.process), ended_);
    shell->set_frozen(is_frozen_);
  } else if (!start_alike(request.process, {}) &&
             !start_alike(request.process, shell->state().origin.process)) {
    fail(ErrorCode::conflict,
         "the shell {} was started with other options; remove it, or choose another name",
         quote(request.shell));
  }
  return *shell;
}

protocol::ShellList Shells::list() const {
  protocol::ShellList list;
  for (const LastingShell& shell : shells_) {
    if (!shell.is_being_removed()) {
      list.shells.push_back(shell.state());
    }
  }
  return list;
}

void Shells::advance() {
  std::ranges::for_each(shells_, &LastingShell::advance);
  shells_.remove_if([](const LastingShell& shell) { return shell.finished(); });
  ended_.remove_if([](const ShellCommand& command) { return command.closed(); });
}

void Shells::set_frozen(bool frozen) {
  is_frozen_ = frozen;
  for (LastingShell& shell : shells_) {
    shell.set_frozen(frozen);
  }
}

void Shells::end_all() {
  for (LastingShell& shell : shells_) {
    shell.fail_clients({ErrorCode::not_running, "the sandbox has stopped"});
  }
  shells_.clear();
  is_frozen_ = false;
}

bool Shells::have_clients() const {
  return std::ranges::any_of(shells_, &LastingShell::has_clients);
}

bool Shells::delivered() const {
  return std::ranges::all_of(ended_, &ShellCommand::delivered);
}

}  // namespace hutch::sandbox
