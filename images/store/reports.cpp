#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/json.hpp"
#include "images/store.hpp"

// What a store tells about its images, beyond their records.
namespace hutch::images {
namespace {

/// No start needs the history, so nothing has checked its types.
std::string history_text(const Json& step, const char* key) {
  const auto found = step.find(key);
  return found != step.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace

std::string Store::config(const std::string& image) const {
  const Found found = finder_.find(image);
  found.record.require_intact();
  return found.catalog->config(found.record.id);
}

std::vector<HistoryEntry> Store::history(const std::string& image) const {
  const Found found = finder_.find(image);
  found.record.require_intact();
  Json document = parse_json(found.catalog->config(found.record.id));
  const std::vector<Digest>& layers = found.record.diff_ids;
  auto layer = layers.begin();
  std::vector<HistoryEntry> entries;
  for (const Json& step : document["history"]) {
    const auto is_empty = step.find("empty_layer");
    const bool has_layer = layer != layers.end() && (is_empty == step.end() || *is_empty != true);
    entries.push_back({history_text(step, "created"), history_text(step, "created_by"),
                       history_text(step, "comment"),
                       has_layer ? found.catalog->tar_size(*layer++) : 0});
  }
  // The history is optional, and may leave layers out.
  for (; layer != layers.end(); ++layer) {
    entries.push_back({.size = found.catalog->tar_size(*layer)});
  }
  std::ranges::reverse(entries);
  return entries;
}

DiskUsage Store::usage(const ImageUsers& users) const {
  const std::map<std::string, std::string> in_use = users();
  DiskUsage total;
  std::set<std::string> needed;
  for (const ImageInfo& image : list()) {
    total.count += image.read_only ? 0 : 1;
    if (!image.read_only && in_use.contains(image.id)) {
      ++total.active;
      needed.insert(image.layers.begin(), image.layers.end());
    }
  }
  for (const auto& [diff_id, size] : finder_.own().tar_sizes()) {
    total.size += size;
    total.reclaimable += needed.contains(diff_id.text()) ? 0 : size;
  }
  return total;
}

}  // namespace hutch::images
