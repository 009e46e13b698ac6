#include "base/text.hpp"
#include "netns/address_plan.hpp"
#include "netns/policy/policy.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using namespace netns;

void check_entry(std::string_view text) {
  if (HostRule rule; accepts([&] { rule = HostRule::parse(text); })) {
    require(HostRule::parse(rule.text()) == rule, "a rule's text means that rule");
    for (const ReservedRange& reserved : reserved_ranges()) {
      require(!judge({.allowed_hosts = {rule}}, {reserved.range.first.text(), 80}).allowed,
              "no entry opens a reserved address");
    }
  }
  if (Url url; accepts([&] { url = Url::parse(text); })) {
    require(Url::parse(url.text()) == url, "a URL's text means that URL");
    require(printable(url.text()) == url.text(), "a URL is safe in a request");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_entry)
