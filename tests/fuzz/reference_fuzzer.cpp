#include "base/text.hpp"
#include "images/platform.hpp"
#include "images/reference.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using images::Platform;
using images::Reference;

void check_name(std::string_view text) {
  if (const auto reference = Reference::try_parse(text)) {
    const std::string name = reference->canonical();
    require(images::canonical_name(name) == name, "a canonical name means itself");
    require(images::canonical_name(reference->familiar()) == name,
            "a familiar name means the same");
    require(printable(name) == name && name.find_first_of(" ?#%\\") == std::string::npos &&
                name.find("/.") == std::string::npos && name.find("//") == std::string::npos,
            "a name is safe in a URL");
  }
  if (Platform platform; accepts([&] { platform = Platform::parse(text); })) {
    require(platform.distance_to(Platform::parse(platform.text())) == 0,
            "a platform's text means that platform");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_name)
