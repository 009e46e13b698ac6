#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hutch/sandbox.hpp"
#include "runtime/mcp/tool.hpp"

namespace hutch::mcp {

/// What the person who starts the server chooses. No tool changes it.
struct Policy {
  /// The name of the model's shell and kernel. With a hyphen, it begins the names of its jobs and
  /// snapshots. Others may belong to another user or hold secrets, so the tools do not see them.
  std::string prefix = "mcp";
  /// The TCP ports of the sandbox that the model may publish on the host's loopback.
  std::vector<int> publishable_ports;
};

/// What the tools share. All that lasts from call to call is in the sandbox, and is found by name.
struct Context {
  Sandbox sandbox;
  Policy policy;

  /// In bytes. Snapshots and artifacts are kept outside it, so the tools must mind it themselves.
  [[nodiscard]] std::optional<std::uint64_t> disk_limit() const;
  /// Finds the model's shell, or starts it.
  [[nodiscard]] Shell shell() const;
  /// A relative path starts at the shell's directory, and a leading ~ or ~USER is a home.
  [[nodiscard]] std::string absolute(const std::string& path) const;
  /// Returns what a command of our own prints in the shell.
  [[nodiscard]] std::string ask_shell(const std::string& command) const;

  /// The sandbox's name for the job or snapshot that the model calls `name`.
  [[nodiscard]] std::string full_name(const std::string& name) const;
  /// The reverse. Returns `std::nullopt` for one that is not the model's.
  [[nodiscard]] std::optional<std::string> short_name(const std::string& name) const;
};

/// How the end of a command is put to the model.
std::string describe_exit(const ExitStatus& status);

Parameter timeout_parameter();
std::chrono::seconds timeout_in(const Arguments& given);

// Each is in the file of its name.

Tool shell_tool(const Context& context);
Tool job_tool(const Context& context);
Tool ipython_tool(const Context& context);
std::vector<Tool> file_tools(const Context& context);
Tool ports_tool(const Context& context);
Tool snapshot_tool(const Context& context);
/// The sandbox must outlive these.
std::vector<Tool> desktop_tools(const Sandbox& sandbox);

}  // namespace hutch::mcp
