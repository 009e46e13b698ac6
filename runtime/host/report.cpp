#include "runtime/host/report.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace hutch::host {
namespace {

std::string_view outcome_name(Outcome outcome) {
  constexpr std::array names = {"works", "fails", "untried"};
  return names.at(static_cast<std::size_t>(outcome));
}

std::string verdict(const Report& report) {
  if (!report.can_run_sandboxes) {
    return "Sandboxes cannot run.";
  }
  const bool all_work = std::ranges::find(report.findings, Outcome::fails, &Finding::outcome) ==
                        report.findings.end();
  return fmt::format("Sandboxes can run{}{}{}.", report.required_flags.empty() ? "" : " with ",
                     join(report.required_flags, " "), all_work ? "" : ", but lack what fails");
}

/// Features that lack the same thing share a paragraph.
std::string list_fixes(const std::vector<Finding>& findings) {
  std::string text;
  for (auto first = findings.begin(); first != findings.end(); ++first) {
    if (first->fix.empty() || std::ranges::find(findings, first->fix, &Finding::fix) != first) {
      continue;
    }
    std::vector<std::string> features;
    for (const Finding& finding : findings) {
      if (finding.fix == first->fix) {
        features.emplace_back(name_of(finding.feature));
      }
    }
    text += fmt::format("\nTo fix {}:\n{}\n", join(features, ", "), first->fix);
  }
  return text;
}

}  // namespace

std::string to_text(const Report& report) {
  std::string text = fmt::format("For the store {}, {}:\n\n", quote(report.store),
                                 report.rootless ? "rootless" : "as root");
  for (const Finding& finding : report.findings) {
    const std::string line = fmt::format("{:18}{:9}{}", name_of(finding.feature),
                                         outcome_name(finding.outcome), printable(finding.detail));
    text += fmt::format("{}\n", trim(line));
  }
  if (!report.left_behind.empty()) {
    text += fmt::format("\nThe trials could not remove {}\n", printable(report.left_behind));
  }
  return fmt::format("{}{}\n{}\n", text, list_fixes(report.findings), verdict(report));
}

std::string to_json(const Report& report) {
  Json features = Json::object();
  for (const Finding& finding : report.findings) {
    features[std::string(name_of(finding.feature))] = {{"outcome", outcome_name(finding.outcome)},
                                                       {"detail", finding.detail},
                                                       {"fix", finding.fix}};
  }
  const Json document = {{"store", report.store},
                         {"rootless", report.rootless},
                         {"can_run_sandboxes", report.can_run_sandboxes},
                         {"required_flags", report.required_flags},
                         {"features", features},
                         {"left_behind", report.left_behind}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace hutch::host
