#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "hutch/config.hpp"
#include "images/build/requests.hpp"
#include "images/build_worker.hpp"
#include "images/catalog.hpp"
#include "images/scratch.hpp"
#include "runtime/config/egress.hpp"

namespace hutch::build {

/// Downloads the URLs of one build's ADD steps, from the servers that its RUN steps may reach.
/// Threads may share it.
class UrlSources {
 public:
  UrlSources(const images::Catalog& catalog, const SandboxConfig& config, bool host_network);

  /// Returns the file that the build has for `url`, and fetches it the first time. `checksum` may
  /// be empty.
  images::CopySource get(images::BuildWorker& worker, const std::string& url,
                         const std::string& checksum);

 private:
  images::CopySource download(images::BuildWorker& worker, const std::string& url);
  /// Returns why the server may not be reached, or else an empty text.
  [[nodiscard]] std::string find_objection(const images::DownloadState& server) const;

  const images::Catalog& catalog_;
  sandbox::NetworkMode mode_;
  netns::Policy policy_;

  std::mutex mutex_;
  std::optional<images::Scratch> scratch_;
  std::map<std::string, images::CopySource> files_;
};

}  // namespace hutch::build
