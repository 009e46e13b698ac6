#include "base/text.hpp"
#include "netns/gateway/protocol_detection.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using netns::DetectedProtocol;

void check_detection(std::string_view bytes) {
  const DetectedProtocol whole = netns::detect_protocol(bytes);
  require(printable(whole.server_name) == whole.server_name, "a name is safe to log");
  if (whole.kind != DetectedProtocol::Kind::tls) {
    return;
  }
  for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 8) {
    const DetectedProtocol part = netns::detect_protocol(bytes.substr(0, size));
    require(part.kind == DetectedProtocol::Kind::undecided ||
                (part.kind == whole.kind && part.server_name == whole.server_name),
            "a hello that comes slowly means the same");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_detection)
