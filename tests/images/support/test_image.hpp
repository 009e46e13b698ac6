#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/support/subprocess.hpp"
#include "tests/support/temp_dir.hpp"

// Images as the OCI specification describes them, written without the product's encoders.
namespace hutch::test {

/// "sha256:..."
std::string digest_of(const std::string& content);
std::string hex_of(const std::string& content);
/// By `program`, such as "gzip". An empty one changes nothing.
std::string compressed(const std::string& program, const std::string& content);

/// A manifest or an index, with all that it refers to.
struct TestImage {
  struct Options {
    /// The program to compress the layers with.
    std::string compressor;
    /// Empty means the host's.
    std::string architecture;
    std::string os = "linux";
    /// The "config" object of the config.
    std::string run_config = "{}";
    /// Empty means that the config does not say.
    std::string created;
  };

  static TestImage of(const Words& layer_tars, const Options& options);
  static TestImage of(const Words& layer_tars) { return of(layer_tars, {}); }
  /// Each image comes with further members for its descriptor, as in R"("platform":{...})".
  static TestImage index_of(const std::vector<std::pair<TestImage, std::string>>& entries);

  [[nodiscard]] std::string id() const { return digest_of(config); }
  [[nodiscard]] std::string descriptor(const std::string& further_members = {}) const;
  /// Returns the layout's path. Without a `name`, the image has none.
  std::string write_layout(const TempDir& parent, const std::string& directory,
                           const std::string& name = {}) const;

  std::string media_type;
  std::string manifest;
  std::string config;
  /// As they are stored.
  Words layers;
  /// By digest.
  std::map<std::string, std::string> blobs;
};

std::string platform_member(const std::string& architecture, const std::string& os = "linux");
std::string host_architecture();

}  // namespace hutch::test
