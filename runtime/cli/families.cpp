#include <algorithm>
#include <initializer_list>

#include "runtime/cli/verbs.hpp"

// Docker's `container`, `image`, `builder` and `system` commands. Most are names of other verbs.
namespace hutch::cli {
namespace {

Verb also_named(std::string_view name, std::string_view original) {
  Verb verb = find_verb(verbs_of(areas()), "hutch", original);
  verb.name = name;
  return verb;
}

std::vector<Verb> make_family(std::vector<Verb> verbs,
                              std::initializer_list<std::string_view> with_same_name) {
  for (const Verb& verb : verbs_of(areas())) {
    if (std::ranges::count(with_same_name, verb.name) > 0) {
      verbs.push_back(verb);
    }
  }
  std::ranges::sort(verbs, {}, &Verb::name);
  return verbs;
}

}  // namespace

std::span<const Verb> container_family() {
  static const std::vector<Verb> verbs =
      make_family({also_named("ls", "ps"),
                   {"inspect", "Show all about sandboxes, as Docker's JSON", inspect_containers},
                   {"prune", "Delete the sandboxes that are not running", prune_containers}},
                  {"attach", "commit", "cp",   "create",  "diff",    "exec", "export", "kill",
                   "logs",   "pause",  "port", "rename",  "restart", "rm",   "run",    "start",
                   "stats",  "stop",   "top",  "unpause", "update",  "wait"});
  return verbs;
}

std::span<const Verb> image_family() {
  static const std::vector<Verb> verbs =
      make_family({also_named("ls", "images"),
                   also_named("rm", "rmi"),
                   {"inspect", "Show all about images, as Docker's JSON", inspect_images},
                   {"prune", "Remove the images that have no name and no sandbox", prune_images}},
                  {"build", "history", "import", "load", "pull", "push", "save", "tag"});
  return verbs;
}

std::span<const Verb> builder_family() {
  static const std::vector<Verb> verbs =
      make_family({{"prune", "Remove the cache that no image needs", prune_builds}}, {"build"});
  return verbs;
}

std::span<const Verb> system_family() {
  static const std::vector<Verb> verbs =
      make_family({{"df", "Show the space that images, sandboxes and volumes take", system_df},
                   {"prune", "Delete stopped sandboxes, and what none uses", system_prune}},
                  {"events", "info"});
  return verbs;
}

}  // namespace hutch::cli
