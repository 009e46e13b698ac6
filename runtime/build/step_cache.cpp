#include "runtime/build/step_cache.hpp"

#include <algorithm>

namespace hutch::build {

bool StepCache::has_layers(const images::Catalog& catalog, const images::Layers& layers) const {
  images::Layers& checked = checked_[&catalog];
  const std::size_t known = std::ranges::mismatch(layers, checked).in1 - layers.begin();
  if (known < layers.size()) {
    if (!catalog.has_layers(layers, known)) {
      return false;
    }
    checked = layers;
  }
  return true;
}

bool StepCache::knows(const images::Layers& layers) const {
  return std::ranges::any_of(images_.finder().catalogs(), [&](const images::Catalog& catalog) {
    return has_layers(catalog, layers);
  });
}

std::optional<images::CachedStep> StepCache::find(const images::Digest& key) const {
  if (const auto own = unsaved_.find(key); own != unsaved_.end()) {
    return own->second;
  }
  for (const images::Catalog& catalog : images_.finder().catalogs()) {
    if (auto step = images::read_cached_step(catalog, key);
        step && has_layers(catalog, step->layers)) {
      return step;
    }
  }
  return std::nullopt;
}

std::optional<images::CachedStep> StepCache::find_or_claim(const images::Digest& key) {
  if (auto step = find(key)) {
    return step;
  }
  const images::Catalog& own = images_.finder().own();
  std::optional<FileLock> lock = images::try_take_turn(own, key);
  if (!lock) {
    // Nobody waits for a lock while holding one, so two builds cannot wait for each other.
    save();
    lock.emplace(images::take_turn(own, key));
  }
  auto step = find(key);
  if (!step) {
    claimed_.emplace(std::move(*lock));
  }
  return step;
}

void StepCache::add(const images::Digest& key, const images::CachedStep& step) {
  unsaved_.insert_or_assign(key, step);
  if (claimed_) {
    locks_.push_back(std::move(*claimed_));
    claimed_.reset();
  }
}

void StepCache::save() {
  if (!unsaved_.empty()) {
    save_with({});
  }
}

void StepCache::save_if_due() {
  constexpr std::chrono::seconds longest_unsaved{2};
  // Each lock takes a descriptor of the host program.
  constexpr std::size_t most_locks = 32;
  if (locks_.size() >= most_locks ||
      std::chrono::steady_clock::now() - last_saved_ >= longest_unsaved) {
    save();
  }
}

images::Digest StepCache::publish(const images::PublishSteps& image) {
  images::Digest id = images::Digest::of(image.config);
  const images::Catalog& own = images_.finder().own();
  const std::optional<images::Record> record = own.record(id);
  if (!record || record->damaged || !has_layers(own, record->diff_ids)) {
    save_with(image);
    return id;
  }
  save();
  for (const std::string& name : image.names) {
    if (own.id_of(name) != id) {
      own.set_name(name, id);
    }
  }
  return id;
}

void StepCache::save_with(const images::PublishSteps& image) {
  const auto done = worker_.ask<images::Done>(image);
  for (const auto& [key, step] : unsaved_) {
    images::write_cached_step(images_.finder().own(), key, step);
  }
  unsaved_.clear();
  locks_.clear();
  last_saved_ = std::chrono::steady_clock::now();
  std::ranges::for_each(done.warnings, warn_);
}

}  // namespace hutch::build
