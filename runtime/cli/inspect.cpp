#include <malloc.h>

#include <algorithm>
#include <array>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "runtime/cli/format.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/container.hpp"
#include "runtime/view/image.hpp"
#include "runtime/view/network.hpp"
#include "runtime/view/summary_text.hpp"
#include "runtime/view/volume.hpp"

// ps and inspect
namespace hutch::cli {
namespace {

/// Prints JSON objects as one indented array. Their strings hold no bare newline.
void print_array(const Words& objects) {
  std::string text = "[";
  const std::string all = join(objects, ",\n");
  for (const std::string_view row : split(all, '\n')) {
    text.append("\n  ").append(row);
  }
  print_line(objects.empty() ? "[]" : text + "\n]");
}

std::vector<ListRow> ps_rows(const CommandLine& line, std::span<const view::Container> containers,
                             bool whole, bool sized, bool has_format) {
  std::vector<ListRow> rows(containers.size());
  for_each_in_parallel(rows.size(), [&](std::size_t index) {
    const view::Container& one = containers[index];
    rows[index] = has_format ? ListRow{view::summarize(one, whole), one.info.labels}
                             : ListRow{view::summarize_briefly(one, whole)};
  });
  for (std::size_t index = 0; sized && index < rows.size(); ++index) {
    const view::ContainerSize size = view::size_of(containers[index], open_images(line.global()));
    rows[index].fields["Size"] = fmt::format("{} (virtual {})", view::decimal_size(size.own),
                                             view::decimal_size(size.with_image));
  }
  return rows;
}

/// The process ends next, which frees a long listing much faster than its destructors would.
template <class T>
void keep_until_exit(T value) {
  [[maybe_unused]] static const T* const volatile kept = new T(std::move(value));
}

std::optional<std::size_t> parse_last(const std::string& text) {
  const auto count = parse_integer<std::int64_t>(text);
  if (!count) {
    fail(ErrorCode::invalid_argument, "--last takes a number, not {}", quote(text));
  }
  return *count > 0 ? std::optional<std::size_t>(*count) : std::nullopt;
}

Json sandbox_object(const CommandLine& line, const Sandbox& sandbox, bool sized) {
  Json object = view::inspect(sandbox);
  if (sized) {
    view::add_size({sandbox, unwrap(sandbox.info())}, open_images(line.global()), object);
  }
  return object;
}

Json image_object(const CommandLine& line, const std::string& name) {
  const ImageStore store = open_images(line.global());
  return view::inspect(store, unwrap(store.find(name)));
}

Json network_object(const CommandLine& line, const std::string& name) {
  return view::inspect(unwrap(open_networks(line).find(name)));
}

Json volume_object(const CommandLine& line, const std::string& name) {
  return view::inspect(unwrap(open_volumes(line).find(name)));
}

struct ObjectType {
  std::string_view name;
  Json (*find)(const CommandLine& line, const std::string& name);
};

/// In the order in which Docker tries them, after containers.
constexpr std::array other_types = {ObjectType{"image", image_object},
                                    ObjectType{"network", network_object},
                                    ObjectType{"volume", volume_object}};

/// A word that cannot be a name of some type is just not one of those.
bool is_no_such_object(const Error& error) {
  return error.error_number() == 0 &&
         (error.code() == ErrorCode::not_found || error.code() == ErrorCode::invalid_argument);
}

/// Returns `std::nullopt` if `name` may be an object of another type.
std::optional<Sandbox> try_find_sandbox(const CommandLine& line, const std::string& type,
                                        const std::string& name) {
  if (!type.empty() && type != "container") {
    return std::nullopt;
  }
  Result<Sandbox> sandbox = open_sandboxes(line).find(name);
  return type.empty() ? view::unless_removed(std::move(sandbox)) : unwrap(std::move(sandbox));
}

Json other_object(const CommandLine& line, const std::string& type, const std::string& name) {
  for (const ObjectType& other : other_types) {
    try {
      if (type.empty() || type == other.name) {
        return other.find(line, name);
      }
    } catch (const Error& error) {
      if (!type.empty() || !is_no_such_object(error)) {
        throw;
      }
    }
  }
  fail(ErrorCode::not_found, "there is no sandbox {}, and no such image, network or volume",
       quote(name));
}

}  // namespace

int ps(CommandLine& line) {
  bool all = false;
  bool quiet = false;
  bool whole = false;
  bool json = false;
  bool latest = false;
  bool sized = false;
  std::string last = "-1";
  view::Filters filters = view::container_filters();
  line.flag("-a,--all", all, "Include stopped sandboxes");
  line.option("-n,--last", "NUMBER", last, "Show only the newest, whether or not they run");
  line.flag("-l,--latest", latest, "The same as --last 1");
  line.flag("-q,--quiet", quiet, "Show only ids");
  line.flag("-s,--size", sized, "Show the size of the files that each wrote");
  line.flag("--no-trunc", whole, "Show ids and commands in full");
  line.flag("--json", json, "Show what inspect does");
  declare_filters(line, filters);
  ListFormat format(line,
                    "{{.ID}}\t{{.Image}}\t{{.Command}}\t{{.RunningFor}}\t{{.Status}}\t{{.Ports}}\t"
                    "{{.Names}}",
                    {{"ID", "CONTAINER ID"}, {"RunningFor", "CREATED"}});
  line.parse();
  if (sized) {
    format.add_column("{{.Size}}");
  }

  // Otherwise the heap of each of the listing's threads grows by one page at a time, with an
  // mprotect(2) that holds up the other threads' page faults.
  ::mallopt(M_TOP_PAD, 16 << 20);
  const std::optional<std::size_t> most = parse_last(latest && last == "-1" ? "1" : last);
  std::vector<view::Container> found = view::list_containers(
      open_sandboxes(line), filters, all || most, [&] { return open_images(line.global()); });
  const auto shown = std::span(found).first(std::min(found.size(), most.value_or(found.size())));
  if (json) {
    Words objects;
    for (const view::Container& one : shown) {
      if (auto object = view::unless_removed(one.sandbox.inspect())) {
        objects.push_back(std::move(*object));
      }
    }
    print_array(objects);
    return 0;
  }
  std::vector<ListRow> rows =
      ps_rows(line, shown, whole, sized || format.mentions("Size"), format.given());
  quiet ? print_ids(rows) : format.print(rows);
  keep_until_exit(std::pair(std::move(found), std::move(rows)));
  return 0;
}

int inspect(CommandLine& line) {
  bool json = true;
  bool sized = false;
  std::string type;
  line.flag("--json", json, "Without --format, the output is always JSON");
  InspectFormat format(line);
  line.flag("-s,--size", sized, "Show Docker's JSON, with SizeRw and SizeRootFs");
  line.option("--type", "TYPE", type, "container, image, network or volume");
  const Words names = line.parse("ID...", 1, CommandLine::any_number);
  if (!type.empty() && type != "container" &&
      std::ranges::count(other_types, type, &ObjectType::name) == 0) {
    line.refuse("unknown type " + quote(type));
  }
  if (format.given() || sized) {
    return format.print_each(names, [&](const std::string& name) {
      const std::optional<Sandbox> sandbox = try_find_sandbox(line, type, name);
      return sandbox ? sandbox_object(line, *sandbox, sized) : other_object(line, type, name);
    });
  }
  Words objects;
  const int status = for_each_operand(names, [&](const std::string& name) {
    const std::optional<Sandbox> sandbox = try_find_sandbox(line, type, name);
    objects.push_back(sandbox ? unwrap(sandbox->inspect())
                              : to_ascii_json(other_object(line, type, name)));
  });
  print_array(objects);
  return status;
}

int inspect_containers(CommandLine& line) {
  bool sized = false;
  InspectFormat format(line);
  line.flag("-s,--size", sized, "Add SizeRw and SizeRootFs");
  return format.print_each(line.parse("ID...", 1, CommandLine::any_number), [&](const auto& id) {
    return sandbox_object(line, find_sandbox(line, id), sized);
  });
}

int inspect_images(CommandLine& line) {
  InspectFormat format(line);
  return format.print_each(line.parse("IMAGE...", 1, CommandLine::any_number),
                           [&](const std::string& name) { return image_object(line, name); });
}

}  // namespace hutch::cli
