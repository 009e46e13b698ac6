#pragma once

#include <list>

#include "runtime/sandbox/state/record.hpp"
#include "runtime/supervisor/connection.hpp"
#include "runtime/supervisor/shell.hpp"

namespace hutch::sandbox {

bool is_shell_request(const Message& request);

/// A sandbox's lasting shells, by their names.
class Shells {
 public:
  void handle(Connection& connection, const Message& request, const ShellHost& host,
              const Record& record, bool is_paused);
  /// Call it after each turn of the loop.
  void advance();
  void set_frozen(bool frozen);
  /// Call it before the container is destroyed.
  void end_all();

  [[nodiscard]] bool have_clients() const;
  /// Whether all the output of commands that have ended has reached their clients.
  [[nodiscard]] bool delivered() const;

 private:
  LastingShell* find(const std::string& name);
  LastingShell& find_or_add(const protocol::OpenShell& request, const ShellHost& host,
                            const Record& record);
  [[nodiscard]] protocol::ShellList list() const;

  /// They deliver the last of their output, and discard that of the processes they left behind.
  std::list<ShellCommand> ended_;
  std::list<LastingShell> shells_;
  bool is_frozen_ = false;
};

}  // namespace hutch::sandbox
