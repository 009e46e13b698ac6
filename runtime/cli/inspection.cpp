#include <algorithm>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/sandbox_filter.hpp"
#include "runtime/cli/sandbox_verbs.hpp"
#include "runtime/sandbox/client/handle.hpp"
#include "runtime/sandbox/client/readiness.hpp"
#include "runtime/sandbox/client/report.hpp"
#include "runtime/sandbox/plan/process.hpp"
#include "runtime/sandbox/state/log.hpp"

namespace hutch::cli {
namespace {

using sandbox::Snapshot;
using sandbox::Status;
using Words = std::vector<std::string>;

std::string age_of(std::int64_t time) {
  return format_age(std::chrono::floor<std::chrono::seconds>(
      std::chrono::nanoseconds(now_in_nanoseconds() - time)));
}

std::string describe_status(const sandbox::State& state) {
  if (state.status == Status::starting) {
    return "Starting";
  }
  if (state.status == Status::exited) {
    return fmt::format("Exited ({}{}) {} ago", state.exit.code,
                       state.exit.out_of_memory ? ", out of memory" : "",
                       age_of(state.finished_at));
  }
  return fmt::format("Up {}{}", age_of(state.started_at),
                     state.status == Status::paused ? " (Paused)" : "");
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

Row row_of(const Snapshot& sandbox, bool whole) {
  const sandbox::Record& record = sandbox.record;
  const std::string command = join(sandbox::main_process(record).args, " ");
  Words ports;
  for (const netns::Port& port : sandbox.state.ports) {
    ports.push_back(fmt::format("{}->{}/{}", port.endpoint(), port.guest, port.protocol()));
  }
  return {whole ? record.id : record.id.substr(0, sandbox::short_id_length),
          record.settings.image,
          fmt::format("\"{}\"", whole ? command : shorten(command, 24)),
          record.damaged ? "" : age_of(record.created) + " ago",
          describe_status(sandbox.state),
          join(ports, ", "),
          record.name};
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

  std::vector<Snapshot> sandboxes;
  for (const sandbox::Handle& handle : sandbox::Store(line.global().root).list()) {
    if (const auto state = handle.try_state()) {
      sandboxes.push_back({handle.record(), *state});
    }
  }
  std::erase_if(sandboxes, [&](const Snapshot& one) { return !filter.admits(one, all); });
  if (json) {
    print_line(report_as_json(sandboxes));
    return 0;
  }
  std::vector<Row> rows;
  if (!quiet) {
    rows.push_back({"CONTAINER ID", "IMAGE", "COMMAND", "CREATED", "STATUS", "PORTS", "NAME"});
  }
  for (const Snapshot& one : sandboxes) {
    const Row row = row_of(one, whole);
    rows.push_back(quiet ? Row{row.front()} : row);
  }
  print_table(rows);
  return 0;
}

int inspect(CommandLine& line) {
  bool json = true;
  line.flag("--json", json, "The output is always JSON");
  const Words ids = line.parse("ID...", 1, CommandLine::any_number);
  const sandbox::Store store(line.global().root);
  std::vector<Snapshot> sandboxes;
  const int status = for_each_operand(ids, [&](const std::string& id) {
    const sandbox::Handle handle = store.find(id);
    sandboxes.push_back({handle.record(), handle.state()});
  });
  print_line(report_as_json(sandboxes));
  return status;
}

int logs(CommandLine& line) {
  sandbox::LogOptions options;
  std::string tail = "all";
  line.flag("-f,--follow", options.follow, "Go on until the sandbox stops");
  line.option("-n,--tail", "LINES", tail, "Begin with only the last lines");
  const Words ids = line.parse("ID", 1, 1);
  options.tail = parse_integer<std::size_t>(tail);
  if (!options.tail && tail != "all") {
    fail(ErrorCode::invalid_argument, "--tail takes a number of lines or 'all', not {}",
         quote(tail));
  }
  read_log(sandbox::Store(line.global().root).find(ids.front()), options,
           [](sandbox::Stream stream, std::string_view data) {
             write_all(stream == sandbox::Stream::err ? standard_error : standard_output, data);
           });
  return 0;
}

int port(CommandLine& line) {
  bool json = false;
  line.flag("--json", json, "Show them as JSON");
  std::optional<std::string> timeout;
  line.option("--wait", "DURATION", timeout, "First wait until something inside listens on it");
  const Words operands = line.parse("ID [GUEST_PORT[/udp]]", 1, 2);
  const bool only_one = operands.size() > 1;
  if (timeout && (!only_one || operands[1].ends_with("/udp"))) {
    fail(ErrorCode::invalid_argument, "--wait needs a TCP port to wait for");
  }
  const sandbox::Handle handle = sandbox::Store(line.global().root).find(operands.front());
  std::vector<netns::Port> ports = handle.running_state().ports;
  if (only_one) {
    const netns::Port wanted = netns::parse_port(operands[1]);
    std::erase_if(ports, [&](const netns::Port& one) { return !one.has_guest_of(wanted); });
    if (ports.empty()) {
      fail(ErrorCode::not_found, "the sandbox {} does not publish port {}/{}", quote(operands[0]),
           wanted.guest, wanted.protocol());
    }
    if (timeout) {
      sandbox::wait_for_port(handle, wanted.guest,
                             in_context("--wait", [&] { return parse_duration(*timeout); }));
    }
  }
  if (json) {
    print_line(sandbox::report_as_json(ports));
    return 0;
  }
  for (const netns::Port& one : ports) {
    print_line(only_one ? one.endpoint()
                        : fmt::format("{}/{} -> {}", one.guest, one.protocol(), one.endpoint()));
  }
  return 0;
}

}  // namespace hutch::cli
