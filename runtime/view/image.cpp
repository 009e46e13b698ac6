#include "runtime/view/image.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::view {
namespace {

constexpr const char* no_name = "<none>";

Timestamp creation_of(const std::string& created) {
  return try_parse_rfc3339(created).value_or(Timestamp());
}

std::int64_t seconds_of_creation(const std::string& created) {
  return std::chrono::floor<std::chrono::seconds>(creation_of(created)).time_since_epoch().count();
}

std::string time_since(Timestamp time) {
  return time > Timestamp() ? age_text(time) + " ago" : "N/A";
}

/// A pattern without a tag stands for all the tags of its repositories.
bool matches_reference(const std::string& name, const std::string& pattern) {
  const ImageName own = unwrap(parse_image_name(name));
  if (const Result<ImageName> wanted = parse_image_name(pattern)) {
    const bool any_version = !wanted->tag.empty() && !pattern.ends_with(":" + wanted->tag);
    return any_version ? own.repository == wanted->repository : name == wanted->full;
  }
  return ::fnmatch(pattern.c_str(), own.familiar.c_str(), FNM_PATHNAME) == 0 ||
         ::fnmatch(pattern.c_str(), own.repository.c_str(), FNM_PATHNAME) == 0;
}

/// Adds the members that Go writes even when they are empty.
Json with_defaults(Json object, const Json& defaults) {
  if (!object.is_object()) {
    return defaults;
  }
  for (auto member = defaults.begin(); member != defaults.end(); ++member) {
    object.emplace(member.key(), *member);
  }
  return object;
}

/// Returns one of the digests that the repository has for the image.
std::string digest_in(const ImageInfo& image, const std::string& repository) {
  for (const std::string& name : repo_digests(image)) {
    if (const auto [own, digest] = cut(name, '@'); own == repository) {
      return std::string(digest.value_or(no_name));
    }
  }
  return no_name;
}

}  // namespace

std::vector<std::string> repo_tags(const ImageInfo& image) {
  std::vector<std::string> tags;
  for (const std::string& name : image.names) {
    if (ImageName parsed = unwrap(parse_image_name(name)); !parsed.tag.empty()) {
      tags.push_back(std::move(parsed.familiar));
    }
  }
  return tags;
}

std::vector<std::string> repo_digests(const ImageInfo& image) {
  std::vector<std::string> digests;
  digests.reserve(image.digests.size());
  for (const std::string& name : image.digests) {
    digests.push_back(unwrap(parse_image_name(name)).familiar);
  }
  return digests;
}

Json empty_image_config() {
  return {{"User", ""},         {"Env", nullptr},
          {"Cmd", nullptr},     {"Entrypoint", nullptr},
          {"WorkingDir", ""},   {"Labels", nullptr},
          {"Volumes", nullptr}, {"ExposedPorts", nullptr},
          {"OnBuild", nullptr}, {"Healthcheck", nullptr},
          {"StopSignal", ""}};
}

Json inspect(const ImageStore& store, const ImageInfo& image) {
  Json document =
      with_defaults(parse_json(unwrap(store.config(image.id))),
                    {{"author", ""}, {"architecture", ""}, {"os", ""}, {"variant", ""}});
  const std::vector<HistoryEntry> history = unwrap(store.history(image.id));
  return {{"Id", image.id},
          {"RepoTags", repo_tags(image)},
          {"RepoDigests", repo_digests(image)},
          {"Parent", ""},
          {"Comment", history.empty() ? "" : history.front().comment},
          {"Created", image.created},
          {"Author", document["author"]},
          {"Config", with_defaults(document["config"], empty_image_config())},
          {"Architecture", document["architecture"]},
          {"Variant", document["variant"]},
          {"Os", document["os"]},
          {"Size", image.size},
          {"VirtualSize", image.size},
          {"RootFS", {{"Type", "layers"}, {"Layers", image.layers}}}};
}

Json list_entry(const ImageInfo& image) {
  return {{"Id", image.id},
          {"ParentId", ""},
          {"RepoTags", repo_tags(image)},
          {"RepoDigests", repo_digests(image)},
          {"Created", seconds_of_creation(image.created)},
          {"Size", image.size},
          {"VirtualSize", image.size},
          {"SharedSize", -1},
          {"Containers", -1},
          {"Labels", image.labels.empty() ? Json() : Json(image.labels)}};
}

Json history_entry(const HistoryEntry& step, const ImageInfo* image) {
  const std::vector<std::string> tags =
      image != nullptr ? repo_tags(*image) : std::vector<std::string>();
  return {{"Id", image != nullptr ? image->id : "<missing>"},
          {"Created", seconds_of_creation(step.created)},
          {"CreatedBy", step.created_by},
          {"Tags", tags.empty() ? Json() : Json(tags)},
          {"Size", step.size},
          {"Comment", step.comment}};
}

std::vector<Json> summarize(const ImageInfo& image, bool whole) {
  const Timestamp created = creation_of(image.created);
  const std::string size = image.damaged ? "damaged" : decimal_size(image.size);
  const Json unnamed = {{"ID", whole ? image.id : short_id(image.id)},
                        {"Repository", no_name},
                        {"Tag", no_name},
                        {"Digest", no_name},
                        {"CreatedAt", listed_time(created)},
                        {"CreatedSince", time_since(created)},
                        {"Size", size},
                        {"VirtualSize", size},
                        {"SharedSize", "N/A"},
                        {"UniqueSize", "N/A"},
                        {"Containers", "N/A"}};
  std::vector<Json> rows(std::max<std::size_t>(image.names.size(), 1), unnamed);
  for (std::size_t index = 0; index < image.names.size(); ++index) {
    const ImageName name = unwrap(parse_image_name(image.names[index]));
    rows[index]["Repository"] = name.repository;
    rows[index]["Digest"] = digest_in(image, name.repository);
    rows[index][name.tag.empty() ? "Digest" : "Tag"] =
        std::string(cut(name.full, '@').after.value_or(name.tag));
  }
  return rows;
}

Json summarize(const HistoryEntry& step, const std::string& id, bool whole, bool for_people) {
  constexpr std::size_t longest_command = 45;
  const Timestamp created = creation_of(step.created);
  const std::string time = object_time(created).substr(0, 19) + "Z";
  std::string command = step.created_by;
  std::ranges::replace(command, '\t', ' ');
  const std::string shown_id = whole ? id : short_id(id);
  return {{"ID", id.empty() ? "<missing>" : shown_id},
          {"CreatedAt", time},
          {"CreatedSince", for_people ? time_since(created) : time},
          {"CreatedBy", whole ? command : with_ellipsis(command, longest_command)},
          {"Size", for_people ? decimal_size(step.size) : std::to_string(step.size)},
          {"Comment", step.comment}};
}

Filters image_filters() {
  return Filters({"reference", "dangling", "label", "before", "since", "until"});
}

std::vector<ImageInfo> list_images(const ImageStore& store, const Filters& filters) {
  Timestamp after = Timestamp::min();
  Timestamp before = filters.for_prune().until.value_or(Timestamp::max());
  for (const std::string& image : filters.values("since")) {
    after = std::max(after, creation_of(unwrap(store.find(image)).created));
  }
  for (const std::string& image : filters.values("before")) {
    before = std::min(before, creation_of(unwrap(store.find(image)).created));
  }
  const std::optional<bool> dangling = filters.boolean("dangling");

  std::vector<ImageInfo> chosen;
  for (ImageInfo& image : unwrap(store.list())) {
    std::erase_if(image.names, [&](const std::string& name) {
      return !filters.any("reference",
                          [&](const auto& one) { return matches_reference(name, one); });
    });
    const bool is_unnamed = image.names.empty();
    const Timestamp created = creation_of(image.created);
    if (!(is_unnamed && filters.has("reference")) && dangling.value_or(is_unnamed) == is_unnamed &&
        filters.has_labels(image.labels) && after < created && created < before) {
      chosen.push_back(std::move(image));
    }
  }
  return chosen;
}

}  // namespace hutch::view
