#include "runtime/agent/mcp/shell.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/agent/mcp/excerpt.hpp"
#include "runtime/sandbox/exchange.hpp"
#include "runtime/sandbox/process.hpp"
#include "runtime/sandbox/remote_command.hpp"

namespace hutch::mcp {
namespace {

constexpr std::string_view prelude =
#include "runtime/agent/mcp/prelude.sh.inc"
    ;

/// Runs the best shell under "$@", and stays to hold the stream that the prelude reports on. All
/// else arrives as input, since every user of the host can read arguments. The command is
/// evaluated from the first line, so that errors give its own line numbers.
constexpr const char* launcher = R"(
  shell=$(command -v bash || command -v sh)
  (exec "$@" "$shell" -c \
    '. /dev/stdin; exec </dev/null; eval "$__hutch_command"; { __hutch_report $?; } 2>/dev/null' 2>&1)
  exit $?)";

constexpr std::size_t longest_report = 4 << 20;

std::string as_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? std::string_view(R"('\'')") : std::string_view(&letter, 1);
  }
  return word + "'";
}

void refuse_nul(std::string_view what, std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "{} cannot hold a NUL character", what);
  }
}

}  // namespace

Shell::Shell(const sandbox::Handle& sandbox)
    : sandbox_(sandbox), directory_(sandbox::main_process(sandbox.record()).cwd) {}

Answer Shell::run(const std::string& command, std::chrono::seconds timeout) {
  refuse_nul("a command", command);
  std::vector<std::string> words = {"sh", "-c", launcher, "sh"};
  if (exports_) {
    words.insert(words.end(), {"env", "-i"});
  }
  const std::string script =
      fmt::format("{}\n__hutch_enter {}\n__hutch_command={}\neval {} 2>/dev/null\n", prelude,
                  as_word(directory_), as_word(command), as_word(exports_.value_or("")));

  const sandbox::RemoteCommand shell =
      sandbox::exec(sandbox_, {.process = {.args = std::move(words), .cwd = "/"},
                               .wiring = {true, true, Output::pipe},
                               .timeout = timeout,
                               .ends_with_client = true});
  Excerpt output;
  std::string report;
  sandbox::exchange(
      {shell.in, shell.out, shell.err}, script,
      [&](std::string_view chunk) { output.append(chunk); },
      [&](std::string_view chunk) { report += chunk.substr(0, longest_report - report.size()); });
  const ExitStatus status = shell.receive_status();

  Answer answer{.text = output.text(), .failed = status.code != 0};
  if (answer.failed) {
    answer.remark(describe_end(status));
  }
  if (!remember(report)) {
    answer.remark("the directory and variables are as they were before this command");
  }
  return answer;
}

/// What it holds is not trusted, and only ever goes back into the sandbox.
bool Shell::remember(std::string_view report) {
  const std::vector<std::string_view> fields = split(report, '\0');
  if (fields.size() < 4 || !fields[1].starts_with('/') || !fields[1].ends_with('\n')) {
    return false;
  }
  directory_ = fields[1].substr(0, fields[1].size() - 1);
  exports_ = fields[2];
  return true;
}

std::string Shell::absolute(const std::string& path) const {
  refuse_nul("a path", path);
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "the path is empty");
  }
  return path.starts_with('/') ? path : directory_ + (directory_ == "/" ? "" : "/") + path;
}

std::string describe_end(const ExitStatus& status) {
  if (status.timed_out) {
    return "timed out, and was killed with all that it started";
  }
  return fmt::format("exit status {}{}", status.code,
                     status.out_of_memory ? ": the sandbox ran out of memory" : "");
}

}  // namespace hutch::mcp
