#include <algorithm>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/sandbox_filter.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

std::string age_of(SandboxInfo::Time time) {
  return format_age(
      std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now() - time));
}

std::string describe_status(const SandboxInfo& info) {
  if (info.status == SandboxStatus::created) {
    return info.starting ? "Starting" : "Created";
  }
  if (info.status == SandboxStatus::exited) {
    return fmt::format("Exited ({}{}) {} ago", info.exit.code,
                       info.exit.out_of_memory ? ", out of memory" : "", age_of(info.finished));
  }
  return fmt::format("Up {}{}", age_of(info.started),
                     info.status == SandboxStatus::paused ? " (Paused)" : "");
}

std::string shorten(std::string text, std::size_t longest) {
  if (text.size() <= longest) {
    return text;
  }
  for (text.resize(longest - 3); !is_utf8(text);) {
    text.pop_back();
  }
  return text + "...";
}

Row row_of(const Sandbox& sandbox, const SandboxInfo& info, bool whole) {
  const std::string command = join(info.command, " ");
  Words ports;
  for (const PublishedPort& port : info.ports) {
    ports.push_back(fmt::format("{}->{}/{}", format_endpoint(port.address, port.host), port.guest,
                                protocol_of(port)));
  }
  return {whole ? sandbox.container_id() : brief_id(sandbox.container_id()),
          info.image,
          fmt::format("\"{}\"", whole ? command : shorten(command, 24)),
          info.damaged ? "" : age_of(info.created) + " ago",
          describe_status(info),
          join(ports, ", "),
          sandbox.session_id()};
}

/// Returns `std::nullopt` if the sandbox has gone since it was listed.
template <class T>
std::optional<T> unless_removed(Result<T> result) {
  if (!result && result.error().code() == ErrorCode::not_found &&
      result.error().error_number() == 0) {
    return std::nullopt;
  }
  return unwrap(std::move(result));
}

/// Prints JSON objects as one indented array. Their strings hold no bare newline.
void print_array(const Words& objects) {
  std::string text = "[";
  const std::string all = join(objects, ",\n");
  for (const std::string_view row : split(all, '\n')) {
    text.append("\n  ").append(row);
  }
  print_line(objects.empty() ? "[]" : text + "\n]");
}

}  // namespace

int ps(CommandLine& line) {
  bool all = false;
  bool quiet = false;
  bool whole = false;
  bool json = false;
  SandboxFilter filter;
  line.flag("-a,--all", all, "Include stopped sandboxes");
  line.flag("-q,--quiet", quiet, "Show only ids");
  line.flag("--no-trunc", whole, "Show ids and commands in full");
  line.flag("--json", json, "Show what inspect does");
  line.option(
      "-f,--filter", "KEY=VALUE", [&](const std::string& text) { filter.add(text); },
      "Choose by label, name or status");
  line.parse();

  Words objects;
  std::vector<Row> rows;
  if (!quiet) {
    rows.push_back({"CONTAINER ID", "IMAGE", "COMMAND", "CREATED", "STATUS", "PORTS", "NAME"});
  }
  for (const Sandbox& sandbox : unwrap(open_sandboxes(line).list())) {
    const auto info = unless_removed(sandbox.info());
    if (!info || !filter.admits(sandbox, *info, all)) {
      continue;
    }
    if (!json) {
      rows.push_back(row_of(sandbox, *info, whole));
      rows.back().resize(quiet ? 1 : rows.back().size());
    } else if (auto object = unless_removed(sandbox.inspect())) {
      objects.push_back(std::move(*object));
    }
  }
  json ? print_array(objects) : print_table(rows);
  return 0;
}

int inspect(CommandLine& line) {
  bool json = true;
  line.flag("--json", json, "The output is always JSON");
  const Words ids = line.parse("ID...", 1, CommandLine::any_number);
  const SandboxStore store = open_sandboxes(line);
  Words objects;
  const int status = for_each_operand(ids, [&](const std::string& id) {
    objects.push_back(unwrap(unwrap(store.find(id)).inspect()));
  });
  print_array(objects);
  return status;
}

}  // namespace hutch::cli
