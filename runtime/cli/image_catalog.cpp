#include <chrono>
#include <ctime>

#include "base/units.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

/// A `filter` without a tag stands for all the tags of its repository.
bool matches(const std::string& name, const std::string& filter) {
  const ImageName wanted = unwrap(parse_image_name(filter));
  const bool any_version = !wanted.tag.empty() && !filter.ends_with(":" + wanted.tag);
  return any_version ? unwrap(parse_image_name(name)).repository == wanted.repository
                     : name == wanted.full;
}

std::string age_of(const std::string& created) {
  std::tm fields{};
  const char* rest = ::strptime(created.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr || fields.tm_year <= 70) {
    return "unknown";
  }
  const std::time_t local = ::timegm(&fields);
  if (const std::size_t zone = std::string_view(rest).find_first_of("+-");
      zone != std::string_view::npos) {
    ::strptime(rest + zone, "%z", &fields);
  }
  return format_age(std::chrono::seconds(std::time(nullptr) - local + fields.tm_gmtoff)) + " ago";
}

void print_images(const std::vector<ImageInfo>& found) {
  std::vector<Row> rows = {{"REPOSITORY", "TAG", "IMAGE ID", "CREATED", "SIZE"}};
  for (const ImageInfo& image : found) {
    const auto add_row = [&](const std::string& repository, const std::string& tag) {
      rows.push_back({repository, tag, brief_id(image.id), age_of(image.created),
                      image.damaged ? "damaged" : format_size(image.size)});
    };
    for (const std::string& name : image.names) {
      const ImageName parsed = unwrap(parse_image_name(name));
      add_row(parsed.repository, parsed.tag.empty() ? "<none>" : parsed.tag);
    }
    if (image.names.empty()) {
      add_row("<none>", "<none>");
    }
  }
  print_table(rows);
}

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
  line.flag("-q,--quiet", quiet, "Show ids only");
  line.flag("--json", json, "Show all fields, as JSON");
  const std::vector<std::string> filter = line.parse("[REPOSITORY[:TAG]]", 0, 1);

  std::vector<ImageInfo> found = unwrap(open_images(line.global()).list());
  if (!filter.empty()) {
    for (ImageInfo& image : found) {
      std::erase_if(image.names, [&](const auto& name) { return !matches(name, filter[0]); });
    }
    std::erase_if(found, [](const ImageInfo& image) { return image.names.empty(); });
  }
  if (json) {
    print_json(describe(found));
  } else if (quiet) {
    for (const ImageInfo& image : found) {
      print_line(brief_id(image.id));
    }
  } else {
    print_images(found);
  }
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
    print_removed(unwrap(store.remove(image, force)));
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
