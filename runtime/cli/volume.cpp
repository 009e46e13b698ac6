#include "runtime/view/volume.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/format.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/summary_text.hpp"

namespace hutch::cli {
namespace {

int volume_create(CommandLine& line) {
  VolumeOptions options;
  declare_pairs(line, "--label", options.labels, "Label the volume");
  line.option("-d,--driver", "local", options.driver, "The only driver is local");
  // Docker has these two. The library refuses the first, and says what to use.
  declare_pairs(line, "-o,--opt", options.driver_options, "");
  line.option("--name", "NAME", options.name, "");
  if (const Words operands = line.parse("[NAME]", 0, 1); !operands.empty()) {
    if (!options.name.empty()) {
      line.refuse("give the name only once");
    }
    options.name = operands.front();
  }
  print_line(unwrap(open_volumes(line).create(options)).name);
  return 0;
}

int volume_ls(CommandLine& line) {
  bool quiet = false;
  line.flag("-q,--quiet", quiet, "Show only the names");
  ListFormat format(line, "{{.Driver}}\t{{.Name}}", {{"Name", "VOLUME NAME"}});
  view::Filters filters = view::volume_filters();
  declare_filters(line, filters);
  line.parse();
  const VolumeStore store = open_volumes(line);
  std::vector<ListRow> rows;
  for (const VolumeInfo& volume : view::list_volumes(store, filters)) {
    if (quiet && !format.given()) {
      print_line(volume.name);
    }
    Json fields = {{"Driver", "local"},
                   {"Labels", view::join_labels(volume.labels)},
                   {"Links", std::to_string(volume.users.size())},
                   {"Mountpoint", volume.mountpoint.native()},
                   {"Name", volume.name},
                   {"Scope", "local"},
                   {"Size", "N/A"}};
    if (format.given() && format.mentions("Size")) {
      const Result<std::uint64_t> size = store.size(volume.name);
      fields["Size"] = size ? view::decimal_size(*size) : "N/A";
    }
    rows.push_back({std::move(fields), volume.labels});
  }
  if (!quiet || format.given()) {
    format.print(rows);
  }
  return 0;
}

int volume_inspect(CommandLine& line) {
  InspectFormat format(line);
  const Words names = line.parse("NAME...", 1, CommandLine::any_number);
  const VolumeStore store = open_volumes(line);
  return format.print_each(
      names, [&](const std::string& name) { return view::inspect(unwrap(store.find(name))); });
}

int volume_rm(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Do not fail for a volume that does not exist");
  const Words names = line.parse("NAME...", 1, CommandLine::any_number);
  const VolumeStore store = open_volumes(line);
  return for_each_operand(names, [&](const std::string& name) {
    const Result<void> removed = store.remove(name);
    if (!removed && (!force || removed.error().code() != ErrorCode::not_found)) {
      throw Error(removed.error());
    }
    print_line(printable(name));
  });
}

}  // namespace

std::span<const Verb> volume_verbs() {
  static const std::initializer_list<Verb> verbs = {
      {"create", "Make an empty volume", volume_create},
      {"ls", "List volumes", volume_ls},
      {"inspect", "Show all about volumes, as JSON", volume_inspect},
      {"rm", "Delete volumes, with their files", volume_rm},
      {"prune", "Delete the anonymous volumes that no sandbox mounts", prune_volumes}};
  return verbs;
}

}  // namespace hutch::cli
