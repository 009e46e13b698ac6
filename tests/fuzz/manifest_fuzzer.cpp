// Reads the input as each kind of document that describes an image.

#include "images/format/config.hpp"
#include "images/format/manifest.hpp"
#include "images/limits.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

using namespace images;

void check_manifest(std::string_view text) {
  Manifest manifest;
  const auto fetch = [&](const Descriptor& /*wanted*/) { return std::string(text); };
  if (accepts([&] { manifest = select_manifest(parse_manifest(text), Platform::host(), fetch); })) {
    require(manifest.config.size <= limits::config_size, "a config is within its limit");
    const std::string encoded = encode_manifest(manifest);
    require(encode_manifest(std::get<Manifest>(parse_manifest(encoded))) == encoded,
            "a manifest survives being written and read");
  }
}

void check_config(std::string_view text) {
  Record record;
  std::string extended;
  if (accepts([&] {
        record = parse_config(text);
        extended = extend_config(text, {Digest(), record.config});
      }) &&
      record.diff_ids.size() < limits::layers) {
    record.diff_ids.emplace_back();
    const Record after = parse_config(extended);
    require(after.diff_ids == record.diff_ids && after.config.cmd == record.config.cmd,
            "extending a config adds one layer");
  }
}

void check_documents(std::string_view text) {
  check_manifest(text);
  check_config(text);
  accepts([&] { parse_docker_archive(text); });
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_documents)
