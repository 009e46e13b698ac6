#include "tests/images/support/test_image.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "base/text.hpp"
#include "images/digest.hpp"
#include "images/platform.hpp"

namespace hutch::test {
namespace {

std::string describe(std::string_view type, const std::string& content,
                     const std::string& further_members = {}) {
  return fmt::format(R"({{"mediaType":"{}","digest":"{}","size":{}{}{}}})", type,
                     digest_of(content), content.size(), further_members.empty() ? "" : ",",
                     further_members);
}

}  // namespace

std::string digest_of(const std::string& content) {
  return images::Digest::of(content).text();
}

std::string hex_of(const std::string& content) {
  return images::Digest::of(content).hex();
}

std::string compressed(const std::string& program, const std::string& content) {
  if (program.empty()) {
    return content;
  }
  const Outcome outcome = run({program, "-c"}, {.input = content});
  if (outcome.status != 0) {
    throw std::runtime_error(program + " failed: " + outcome.err);
  }
  return outcome.out;
}

TestImage TestImage::of(const Words& layer_tars, const Options& options) {
  TestImage image{.media_type = "application/vnd.oci.image.manifest.v1+json"};
  const std::string layer_type = "application/vnd.oci.image.layer.v1.tar" +
                                 (options.compressor.empty() ? "" : "+" + options.compressor);
  Words diff_ids;
  Words descriptors;
  for (const std::string& tar : layer_tars) {
    const std::string& blob = image.layers.emplace_back(compressed(options.compressor, tar));
    image.blobs[digest_of(blob)] = blob;
    diff_ids.push_back(fmt::format(R"("{}")", digest_of(tar)));
    descriptors.push_back(describe(layer_type, blob));
  }
  image.config = fmt::format(
      R"({{{}"architecture":"{}","os":"{}","config":{},"rootfs":{{"type":"layers","diff_ids":[{}]}}}})",
      options.created.empty() ? "" : fmt::format(R"("created":"{}",)", options.created),
      options.architecture.empty() ? host_architecture() : options.architecture, options.os,
      options.run_config, join(diff_ids, ","));
  image.manifest = fmt::format(
      R"({{"schemaVersion":2,"mediaType":"{}","config":{},"layers":[{}]}})", image.media_type,
      describe("application/vnd.oci.image.config.v1+json", image.config), join(descriptors, ","));
  image.blobs[image.id()] = image.config;
  image.blobs[digest_of(image.manifest)] = image.manifest;
  return image;
}

TestImage TestImage::index_of(const std::vector<std::pair<TestImage, std::string>>& entries) {
  TestImage index{.media_type = "application/vnd.oci.image.index.v1+json"};
  Words descriptors;
  for (const auto& [image, further_members] : entries) {
    descriptors.push_back(image.descriptor(further_members));
    index.blobs.insert(image.blobs.begin(), image.blobs.end());
  }
  index.manifest = fmt::format(R"({{"schemaVersion":2,"mediaType":"{}","manifests":[{}]}})",
                               index.media_type, join(descriptors, ","));
  index.blobs[digest_of(index.manifest)] = index.manifest;
  return index;
}

std::string TestImage::descriptor(const std::string& further_members) const {
  return describe(media_type, manifest, further_members);
}

std::string TestImage::write_layout(const TempDir& parent, const std::string& directory,
                                    const std::string& name) const {
  const std::string annotations =
      name.empty()
          ? ""
          : fmt::format(R"("annotations":{{"org.opencontainers.image.ref.name":"{}"}})", name);
  parent.write(directory + "/oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
  parent.write(directory + "/index.json", index_of({{*this, annotations}}).manifest);
  for (const auto& [digest, content] : blobs) {
    parent.write(fmt::format("{}/blobs/sha256/{}", directory, *cut(digest, ':').after), content);
  }
  return parent / directory;
}

std::string platform_member(const std::string& architecture, const std::string& os) {
  return fmt::format(R"("platform":{{"os":"{}","architecture":"{}"}})", os, architecture);
}

std::string host_architecture() {
  return images::Platform::host().architecture;
}

}  // namespace hutch::test
