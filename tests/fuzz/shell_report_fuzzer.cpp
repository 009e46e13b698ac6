#include <algorithm>

#include "runtime/supervisor/shell_dialogue.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

void check_shell_reports(std::string_view text) {
  using sandbox::ShellReport;
  const std::vector<ShellReport> at_once = sandbox::ShellReportReader().add(text);
  sandbox::ShellReportReader reader;
  std::vector<ShellReport> one_by_one;
  for (const char& byte : text) {
    std::ranges::move(reader.add({&byte, 1}), std::back_inserter(one_by_one));
  }
  require(at_once == one_by_one, "it does not matter how the reports are split into reads");
  for (const ShellReport& report : at_once) {
    require(report.first >= 0 && report.second >= 0, "no number is negative");
    require(report.kind == ShellReport::Kind::spare || report.first < 256, "a status is a byte");
    require(report.directory.empty() || report.directory.starts_with('/'), "a path is absolute");
    require(report.directory.find('\0') == std::string::npos, "a path has no NUL");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_shell_reports)
