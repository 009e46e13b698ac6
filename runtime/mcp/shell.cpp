#include "runtime/mcp/shell.hpp"

#include "base/error.hpp"
#include "base/exchange.hpp"
#include "base/text.hpp"
#include "runtime/mcp/bounded_text.hpp"
#include "runtime/mcp/command.hpp"

namespace hutch::mcp {
namespace {

constexpr std::string_view prelude =
#include "runtime/mcp/prelude.sh.inc"
    ;

/// Runs bash, or else sh, under "$@". It stays alive, because the prelude reports on its stderr.
/// All else arrives as input, since every user of the host can read arguments. The command is
/// evaluated from the first line, so that errors give its own line numbers.
constexpr const char* launcher = R"(
  shell=$(command -v bash || command -v sh)
  (exec "$@" "$shell" -c \
    '. /dev/stdin; exec </dev/null; eval "$__hutch_command"; { __hutch_report $?; } 2>/dev/null' 2>&1)
  exit $?)";

constexpr std::size_t max_report_size = 4 << 20;

std::string shell_quote(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? std::string_view(R"('\'')") : std::string_view(&letter, 1);
  }
  return word + "'";
}

/// Whether the word is "~" or "~USER". Such a word needs no quoting in a shell.
bool is_tilde_prefix(std::string_view word) {
  constexpr std::string_view name_letters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  // To bash, "~-" and "~0" are directories that it has been in.
  return word.starts_with('~') && word.find_first_not_of(name_letters, 1) == std::string::npos &&
         word.find_first_of("-0123456789") != 1;
}

void refuse_nul(std::string_view what, std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "{} cannot hold a NUL character", what);
  }
}

std::string describe_end(const ExitStatus& status, bool ran_out_of_memory) {
  if (status.timed_out) {
    return "timed out, and was killed with all that it started";
  }
  return fmt::format("exit status {}{}", status.code,
                     ran_out_of_memory ? "; the sandbox ran out of memory meanwhile" : "");
}

}  // namespace

Shell::Shell(const Sandbox& sandbox)
    : sandbox_(sandbox), directory_(unwrap(sandbox.info()).working_dir) {}

ToolResult Shell::run(const std::string& command, std::chrono::seconds timeout) {
  refuse_nul("a command", command);
  std::vector<std::string> words = {"sh", "-c", launcher, "sh"};
  if (exports_) {
    words.insert(words.end(), {"env", "-i"});
  }
  // The variables come after the directory, since cd sets OLDPWD.
  const std::string script = fmt::format(
      "{0}\n__hutch_command={1}\ncd {2} 2>/dev/null\n__hutch_entered=$?\neval {3} 2>/dev/null\n"
      "__hutch_check_directory {2} $__hutch_entered\n",
      prelude, shell_quote(command), shell_quote(directory_), shell_quote(exports_.value_or("")));

  const std::int64_t oom_kills = unwrap(sandbox_.info()).oom_kills;
  const Command shell = Command::start(sandbox_, words, timeout);
  Excerpt output;
  std::string report;
  exchange(
      {shell.in, shell.out, shell.err}, script,
      [&](std::string_view chunk) { output.append(chunk); },
      [&](std::string_view chunk) { report += chunk.substr(0, max_report_size - report.size()); });
  const ExitStatus status = unwrap(shell.process.wait());

  ToolResult result{.text = output.text(), .failed = status.code != 0};
  if (result.failed) {
    const auto after = sandbox_.info();
    result.add_note(describe_end(status, after && after->oom_kills > oom_kills));
  }
  if (!save_state(report)) {
    result.add_note("the directory and variables are as they were before this command");
  }
  return result;
}

/// The report is not trusted. Its content is only ever passed back into the sandbox.
bool Shell::save_state(std::string_view report) {
  const std::vector<std::string_view> fields = split(report, '\0');
  if (fields.size() < 5 || !fields[1].starts_with('/') || !fields[1].ends_with('\n')) {
    return false;
  }
  directory_ = fields[1].substr(0, fields[1].size() - 1);
  home_ = fields[2];
  exports_ = fields[3];
  return true;
}

std::string Shell::absolute(const std::string& path) const {
  refuse_nul("a path", path);
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "the path is empty");
  }
  if (const std::string_view first = cut(path, '/').before; is_tilde_prefix(first)) {
    if (const std::string home = expand(first); home.starts_with('/')) {
      return home == "/" && first != path ? path.substr(first.size())
                                          : home + path.substr(first.size());
    }
    if (first == "~") {
      fail(ErrorCode::not_found, "there is no home directory, since $HOME is no absolute path");
    }
  }
  return path.starts_with('/') ? path : directory_ + (directory_ == "/" ? "" : "/") + path;
}

std::string Shell::expand(std::string_view tilde_prefix) const {
  if (tilde_prefix == "~" && !home_.empty()) {
    return home_;
  }
  return unwrap(sandbox_.check_output({"sh", "-c", fmt::format("printf %s {}", tilde_prefix)},
                                      {.limit = max_report_size}));
}

}  // namespace hutch::mcp
