#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file_lock.hpp"
#include "images/build_cache.hpp"
#include "images/build_jobs.hpp"
#include "images/store.hpp"

namespace hutch::build {

/// One thread's access to the store's cache of steps, with the worker that makes its layers.
///
/// Saving a step takes a sync, so new steps are saved in batches. Until then only this object has
/// them, and it holds their locks, so that others who need them wait.
class StepCache {
 public:
  using Warn = std::function<void(const std::string&)>;

  /// The caller holds a pin on `images`.
  StepCache(const images::Store& images, std::optional<std::int64_t> epoch, Warn warn)
      : images_(images), worker_(images.setup(), epoch), warn_(std::move(warn)) {}

  [[nodiscard]] images::BuildWorker& worker() { return worker_; }

  /// Returns false if no store has these layers, so that no step on them can be cached.
  [[nodiscard]] bool knows(const images::Layers& layers) const;
  /// Waits while another runs the step. Without a result, the caller has its lock and must run it.
  [[nodiscard]] std::optional<images::CachedStep> find_or_claim(const images::Digest& key);
  void add(const images::Digest& key, const images::CachedStep& step);

  void save();
  /// Saves if a kill would now lose more than a moment's work.
  void save_if_due();
  /// Saves, and publishes an image with the same sync. Returns its id.
  images::Digest publish(const images::PublishSteps& image);

 private:
  [[nodiscard]] bool has_layers(const images::Catalog& catalog, const images::Layers& layers) const;
  [[nodiscard]] std::optional<images::CachedStep> find(const images::Digest& key) const;
  void save_with(const images::PublishSteps& image);

  const images::Store& images_;
  images::BuildWorker worker_;
  Warn warn_;
  std::map<images::Digest, images::CachedStep> unsaved_;
  /// The last stack that each store was found to have. The pin keeps it there.
  mutable std::map<const images::Catalog*, images::Layers> checked_;
  std::vector<FileLock> locks_;
  /// The lock of the step that is running, which outlasts a save of the others.
  std::optional<FileLock> claimed_;
  std::chrono::steady_clock::time_point last_saved_ = std::chrono::steady_clock::now();
};

}  // namespace hutch::build
