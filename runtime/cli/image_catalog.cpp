#include "runtime/cli/format.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/image.hpp"

namespace hutch::cli {
namespace {

void print_removed(const RemovedImages& removed) {
  for (const std::string& name : removed.names) {
    print_line("Untagged: " + unwrap(parse_image_name(name)).familiar);
  }
  for (const std::string& id : removed.ids) {
    print_line("Deleted: " + id);
  }
}

}  // namespace

int list_images(CommandLine& line) {
  bool quiet = false;
  bool json = false;
  bool whole = false;
  bool digests = false;
  view::Filters filters = view::image_filters();
  line.flag("-q,--quiet", quiet, "Show ids only");
  line.flag("--no-trunc", whole, "Show ids in full");
  line.flag("--digests", digests, "Show the digest of each name that has one");
  line.flag("--json", json, "Show all fields, as JSON");
  declare_filters(line, filters);
  ListFormat format(line, "{{.Repository}}\t{{.Tag}}",
                    {{"ID", "IMAGE ID"}, {"CreatedSince", "CREATED"}, {"VirtualSize", "SIZE"}});
  for (const std::string& name : line.parse("[REPOSITORY[:TAG]]", 0, 1)) {
    filters.add("reference=" + name);
  }
  if (digests) {
    format.add_column("{{.Digest}}");
  }
  format.add_column("{{.ID}}\t{{.CreatedSince}}\t{{.Size}}");

  const std::vector<ImageInfo> found = view::list_images(open_images(line.global()), filters);
  if (json) {
    print_json(describe(found));
    return 0;
  }
  std::vector<ListRow> rows;
  for (const ImageInfo& image : found) {
    std::vector<Json> names = view::summarize(image, whole);
    names.resize(quiet ? 1 : names.size());
    for (Json& fields : names) {
      rows.push_back({std::move(fields), image.labels});
    }
  }
  quiet ? print_ids(rows) : format.print(rows);
  return 0;
}

int history(CommandLine& line) {
  bool quiet = false;
  bool whole = false;
  bool for_people = true;
  line.flag("-q,--quiet", quiet, "Show ids only");
  line.flag("--no-trunc", whole, "Show ids and commands in full");
  line.flag("-H,--human", for_people, "Round sizes and times (default: true)");
  ListFormat format(line, "{{.ID}}\t{{.CreatedSince}}\t{{.CreatedBy}}\t{{.Size}}\t{{.Comment}}",
                    {{"ID", "IMAGE"}, {"CreatedSince", "CREATED"}});
  const std::string name = line.parse("IMAGE", 1, 1).front();
  const ImageStore store = open_images(line.global());
  const std::string id = unwrap(store.find(name)).id;
  std::vector<ListRow> rows;
  for (const HistoryEntry& step : unwrap(store.history(id))) {
    rows.push_back({view::summarize(step, rows.empty() ? id : "", whole, for_people)});
  }
  quiet ? print_ids(rows) : format.print(rows);
  return 0;
}

int tag(CommandLine& line) {
  const std::vector<std::string> operands = line.parse("IMAGE NAME", 2, 2);
  unwrap(open_images(line.global()).tag(operands[0], operands[1]));
  return 0;
}

int remove_images(CommandLine& line) {
  bool force = false;
  line.flag("-f,--force", force, "Remove all its names, even if a sandbox keeps the image");
  const std::vector<std::string> operands = line.parse("IMAGE...", 1, CommandLine::any_number);
  const ImageStore store = open_images(line.global());
  return for_each_operand(operands, [&](const std::string& image) {
    Result<RemovedImages> removed = store.remove(image, force);
    // As in Docker, a script's clean-up does not fail because the image was never made.
    if (force && !removed && removed.error().code() == ErrorCode::not_found &&
        removed.error().error_number() == 0 && !store.find(image)) {
      return note(removed.error().message());
    }
    print_removed(unwrap(std::move(removed)));
  });
}

int prune(CommandLine& line) {
  bool all = false;
  bool force = false;
  line.flag("-a,--all", all, "Remove those with a name too");
  line.flag("-f,--force", force, "No effect: prune never asks");
  line.parse();
  print_removed(unwrap(open_images(line.global()).prune(all)));
  return 0;
}

}  // namespace hutch::cli
