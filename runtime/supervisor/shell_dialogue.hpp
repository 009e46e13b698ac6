#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/sandbox/state/protocol.hpp"

// What the supervisor and shell_loop.sh say to each other. The supervisor's part is a script, which
// the shell reads from a file. The shell's part is reports on a pipe, so no output can be taken for
// one. Every pid here is as the sandbox numbers it.
namespace hutch::sandbox {

/// The shell's arguments, which read and run `shell_loop`.
inline constexpr const char* shell_launcher = R"(. /proc/self/fd/2; eval "$__hutch_keep")";
std::string_view shell_loop();

struct ShellOrder {
  std::string_view command;
  std::string_view directory;
  /// The value of $? at the command's start.
  int last_status = 0;
  /// The worker kills these. Only we know which spare we may still need.
  std::vector<pid_t> old_spares;
  /// The process whose standard streams the command is to open.
  pid_t holder = 0;
  protocol::StreamOptions streams;
};

std::string script_to_run(const ShellOrder& order);
/// Tells a spare that it was continued on purpose. `exports` is from a report, or empty.
std::string script_to_promote(pid_t spare, std::string_view exports);

/// It is not trusted, so it may only affect the shell that sent it.
struct ShellReport {
  enum class Kind {
    /// `first` is the status of a command, after which the worker lives on.
    done,
    /// `first` is a new spare, and `second` the worker that made it.
    spare,
    /// `first` is the status of a worker that has ended, and `second` its watcher.
    ended,
    /// These two come from a worker that ends and can make no spare.
    exports,
    left,
  };
  Kind kind = Kind::done;
  int first = 0;
  int second = 0;
  /// Empty unless it is an absolute path.
  std::string directory;
  /// For `exports`, the output of `export -p`.
  std::string script;

  bool operator==(const ShellReport&) const = default;
};

/// Cuts the stream of reports up, in bounded memory. Whatever is malformed is dropped.
class ShellReportReader {
 public:
  static constexpr std::size_t longest_report = 1 << 20;

  std::vector<ShellReport> add(std::string_view chunk);

 private:
  std::string partial_;
};

}  // namespace hutch::sandbox
