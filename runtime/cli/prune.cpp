#include "runtime/cli/format.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/prompt.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/summary_text.hpp"

// The `prune` of each of Docker's families.
namespace hutch::cli {
namespace {

/// -f and --filter
struct PruneFlags {
  explicit PruneFlags(CommandLine& line, Words keys = {"label", "label!", "until"})
      : filters(std::move(keys)) {
    line.flag("-f,--force", force, "Do not ask");
    declare_filters(line, filters, "--filter");
  }

  bool force = false;
  view::Filters filters;
};

/// As in Docker, a prune asks unless it is forced, even if stdin is no terminal.
bool may_prune(bool force, std::string_view what) {
  if (force || user_agrees(fmt::format("This will remove {}. Go on?", what))) {
    return true;
  }
  note("nothing was removed; --force does not ask");
  return false;
}

void print_deleted(std::string_view kind, const Words& names) {
  if (!names.empty()) {
    print(fmt::format("Deleted {}:\n", kind));
    for (const std::string& name : names) {
      print_line(name);
    }
    print("\n");
  }
}

void print_deleted(const RemovedImages& removed) {
  Words lines;
  for (const std::string& name : removed.names) {
    lines.push_back("untagged: " + unwrap(parse_image_name(name)).familiar);
  }
  for (const std::string& id : removed.ids) {
    lines.push_back("deleted: " + id);
  }
  print_deleted("Images", lines);
}

void print_reclaimed(std::uint64_t size) {
  print_line("Total reclaimed space: " + view::decimal_size(size, 4));
}

const char* images_to_prune(bool all) {
  return all ? "all unused images" : "the unused images that have no name";
}

}  // namespace

int prune_containers(CommandLine& line) {
  PruneFlags flags(line);
  line.parse();
  const PruneFilter filter = flags.filters.for_prune();
  if (may_prune(flags.force, "the sandboxes that are not running")) {
    const PrunedSandboxes pruned = unwrap(open_sandboxes(line).prune(filter));
    print_deleted("Containers", pruned.container_ids);
    print_reclaimed(pruned.size);
  }
  return 0;
}

int prune_images(CommandLine& line) {
  bool all = false;
  line.flag("-a,--all", all, "Remove those with a name too");
  PruneFlags flags(line, {"label", "label!", "until", "dangling"});
  line.parse();
  all = !flags.filters.boolean("dangling").value_or(!all);
  const PruneFilter filter = flags.filters.for_prune();
  if (may_prune(flags.force, images_to_prune(all))) {
    const RemovedImages removed = unwrap(open_images(line.global()).prune(all, filter));
    print_deleted(removed);
    print_reclaimed(removed.size);
  }
  return 0;
}

int prune_networks(CommandLine& line) {
  PruneFlags flags(line);
  line.parse();
  const PruneFilter filter = flags.filters.for_prune();
  if (may_prune(flags.force, "the networks that no running sandbox is on")) {
    print_deleted("Networks", unwrap(open_networks(line).prune(filter)));
  }
  return 0;
}

int prune_volumes(CommandLine& line) {
  bool all = false;
  line.flag("-a,--all", all, "Remove volumes that have a name too");
  PruneFlags flags(line, {"all", "label", "label!"});
  line.parse();
  all = flags.filters.boolean("all").value_or(all);
  if (may_prune(flags.force, all ? "all volumes that no sandbox mounts"
                                 : "the anonymous volumes that no sandbox mounts")) {
    const PrunedVolumes pruned = unwrap(open_volumes(line).prune(all, flags.filters.for_prune()));
    print_deleted("Volumes", pruned.names);
    print_reclaimed(pruned.size);
  }
  return 0;
}

int prune_builds(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Do not ask");
  line.parse();
  if (may_prune(force, "the build cache that no image needs")) {
    print_reclaimed(unwrap(prune_build_cache(line.global().root)));
  }
  return 0;
}

int system_prune(CommandLine& line) {
  StorePruneOptions options;
  line.flag("-a,--all", options.all, "Remove the unused images that have a name too");
  line.flag("--volumes", options.volumes, "Remove the unused anonymous volumes too");
  PruneFlags flags(line);
  line.footer("Workspaces, artifacts, memory stores and vaults stay.");
  line.parse();
  options.filter = flags.filters.for_prune();
  if (may_prune(
          flags.force,
          fmt::format(
              "the sandboxes that are not running, unused networks, the build cache, {}and {}",
              options.volumes ? "unused anonymous volumes, " : "", images_to_prune(options.all)))) {
    const PrunedStore pruned = unwrap(prune_store(line.global().root, options));
    print_deleted("Containers", pruned.sandboxes);
    print_deleted("Networks", pruned.networks);
    print_deleted("Volumes", pruned.volumes);
    print_deleted(pruned.images);
    print_reclaimed(pruned.size);
  }
  return 0;
}

}  // namespace hutch::cli
