#include "base/text.hpp"
#include "netns/gateway/greeting.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using netns::Greeting;

void check_greeting(std::string_view bytes) {
  const Greeting whole = netns::read_greeting(bytes);
  require(printable(whole.server_name) == whole.server_name, "a name is safe to log");
  if (whole.kind != Greeting::Kind::tls) {
    return;
  }
  for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 8) {
    const Greeting part = netns::read_greeting(bytes.substr(0, size));
    require(part.kind == Greeting::Kind::unfinished ||
                (part.kind == whole.kind && part.server_name == whole.server_name),
            "a hello that comes slowly means the same");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_greeting)
