#include "base/text.hpp"
#include "base/url.hpp"
#include "netns/address_plan.hpp"
#include "netns/policy/policy.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using namespace netns;

void check_url(std::string_view text) {
  require(percent_decode(percent_encode(text)) == text, "decoding undoes encoding");
  if (const auto url = Url::parse(text)) {
    require(Url::parse(url->text()) == url, "a URL's text has the same parts");
    const Url stripped = Url::parse(url->text_without_userinfo()).value();
    require(!stripped.userinfo && stripped.origin() == url->origin(),
            "a URL without its password has none, and leads to the same server");
  }
}

void check_entry(std::string_view text) {
  check_url(text);
  if (HostRule rule; accepts([&] { rule = HostRule::parse(text); })) {
    require(HostRule::parse(rule.text()) == rule, "a rule's text means that rule");
    for (const ReservedRange& reserved : reserved_ranges()) {
      require(!evaluate({.allowed_hosts = {rule}}, {reserved.range.first.text(), 80}).allowed,
              "no entry opens a reserved address");
    }
  }
  if (HttpUrl url; accepts([&] { url = HttpUrl::parse(text); })) {
    require(HttpUrl::parse(url.text()) == url, "a URL's text means that URL");
    require(printable(url.text()) == url.text(), "a URL is safe in a request");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_entry)
