#include "runtime/supervisor/shell_dialogue.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>

#include <fmt/core.h>

#include "base/text.hpp"

namespace hutch::sandbox {
namespace {

std::string to_shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? std::string_view(R"('\'')") : std::string_view(&letter, 1);
  }
  return word + "'";
}

/// A report is "KIND FIRST SECOND DIRECTORY\n", or has a script in place of the directory.
std::optional<ShellReport> parse_shell_report(std::string_view text) {
  const auto take_word = [&text] {
    const Cut parts = cut(text, ' ');
    text = parts.after.value_or("");
    return parts.before;
  };
  const std::string_view kind = take_word();
  const auto first = parse_integer<int>(take_word());
  const auto second = parse_integer<int>(take_word());
  // In the order of `ShellReport::Kind`.
  constexpr std::array<std::string_view, 5> kinds = {"done", "spare", "ended", "exports", "left"};
  const auto* const found = std::ranges::find(kinds, kind);
  const int highest = kind == "spare" ? INT_MAX : UINT8_MAX;
  if (found == kinds.end() || !first || !second || *first < 0 || *first > highest || *second < 0) {
    return std::nullopt;
  }
  ShellReport report{static_cast<ShellReport::Kind>(found - kinds.begin()), *first, *second};
  if (report.kind == ShellReport::Kind::exports) {
    report.script = text;
  } else if (text.starts_with('/') && text.ends_with('\n')) {
    report.directory = text.substr(0, text.size() - 1);
  }
  return report;
}

}  // namespace

std::string_view shell_loop() {
  return
#include "runtime/supervisor/shell_loop.sh.inc"
      ;
}

std::string script_to_run(const ShellOrder& order) {
  const auto stream = [&](bool is_wanted, int fd) {
    return is_wanted ? fmt::format("/proc/{}/fd/{}", order.holder, fd) : "/dev/null";
  };
  const protocol::StreamOptions& wanted = order.streams;
  std::string kills;
  for (const pid_t spare : order.old_spares) {
    kills += fmt::format("command kill -KILL {}; ", spare);
  }
  return fmt::format(
      "__hutch_command={}\n__hutch_directory={}\n__hutch_status={}\n"
      "__hutch_prepare() {{ {}exec <{} >>{} 2>{}; }}\n",
      to_shell_word(order.command), to_shell_word(order.directory), order.last_status, kills,
      stream(wanted.in, 0), stream(wanted.out, 1),
      wanted.err == Output::merge ? "&1" : ">" + stream(wanted.err == Output::pipe, 2));
}

std::string script_to_promote(pid_t spare, std::string_view exports) {
  return fmt::format("__hutch_heir={}\n__hutch_exports={}\n", spare, to_shell_word(exports));
}

std::vector<ShellReport> ShellReportReader::add(std::string_view chunk) {
  std::vector<ShellReport> reports;
  while (true) {
    const auto [part, rest] = cut(chunk, '\0');
    partial_ += part.substr(0, longest_report - partial_.size());
    if (!rest) {
      return reports;
    }
    if (auto report = parse_shell_report(partial_); report && partial_.size() < longest_report) {
      reports.push_back(std::move(*report));
    }
    partial_.clear();
    chunk = *rest;
  }
}

}  // namespace hutch::sandbox
