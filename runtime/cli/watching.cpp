#include <algorithm>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "runtime/cli/format.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/events.hpp"

// The verbs that show what has happened, and can follow what happens next.
namespace hutch::cli {
namespace {

void declare_time_range(CommandLine& line, std::optional<Timestamp>& since,
                        std::optional<Timestamp>& until) {
  const auto set = [](const char* flag, std::optional<Timestamp>& time) {
    return [flag, &time](const std::string& text) {
      // A script that polls has no time yet in its first round.
      if (!text.empty()) {
        time = in_context(flag, [&] { return parse_timestamp(text); });
      }
    };
  };
  line.option("--since", "TIME", set("--since", since),
              "Begin at a date, at seconds since 1970, or this long ago");
  line.option("--until", "TIME", set("--until", until), "End at such a time");
}

std::string format_event(const NetworkEvent& event) {
  if (event.protocol.empty()) {
    return fmt::format("{}  {}", event.time, event.error);
  }
  return fmt::format("{}  {:7}  {:4}  {}  ({}){}{}", event.time,
                     event.allowed ? "allowed" : "denied", event.protocol,
                     event.port != 0 ? format_endpoint(event.host, event.port) : event.host,
                     event.rule, event.error.empty() ? "" : "  failed: ", event.error);
}

}  // namespace

int logs(CommandLine& line) {
  LogOptions options;
  std::string tail = "all";
  bool details = false;
  line.flag("-f,--follow", options.follow, "Go on until the sandbox stops");
  line.option("-n,--tail", "LINES", tail, "Begin with only the last lines");
  line.flag("-t,--timestamps", options.timestamps, "Begin each line with its time");
  declare_time_range(line, options.since, options.until);
  line.flag("--details", details, "Changes nothing, since lines have no attributes");
  const Words ids = line.parse("ID", 1, 1);
  options.tail = parse_integer<std::size_t>(tail);
  // As in Docker, a negative number or an empty text means all.
  if (!options.tail && !tail.empty() && tail != "all" && !parse_integer<std::int64_t>(tail)) {
    fail(ErrorCode::invalid_argument, "--tail takes a number of lines or 'all', not {}",
         quote(tail));
  }
  const LogReader log = unwrap(find_sandbox(line, ids.front()).open_logs(options));
  for (LogChunk chunk = unwrap(log.read()); !chunk.data.empty(); chunk = unwrap(log.read())) {
    write_all(chunk.is_stderr ? standard_error : standard_output, chunk.data);
  }
  return 0;
}

int events(CommandLine& line) {
  const Timestamp start = std::chrono::system_clock::now();
  EventOptions options{.follow = true};
  view::Filters filters = view::event_filters();
  declare_time_range(line, options.since, options.until);
  declare_filters(line, filters);
  InspectFormat format(line, "--format");
  line.footer("Without --since or --until, only new events are shown. --until 0s ends at once.");
  line.parse();
  if (!options.since && !options.until) {
    options.since = start;
  }
  const EventReader reader = unwrap(EventReader::open(line.global().root, options));
  while (const std::optional<Event> event = unwrap(reader.read())) {
    if (view::admits(filters, *event)) {
      format.given() ? format.print(view::inspect(*event)) : print_line(view::event_line(*event));
    }
  }
  return 0;
}

int net_log(CommandLine& line) {
  bool follow = false;
  bool json = false;
  line.flag("-f,--follow", follow, "Go on until the sandbox stops");
  line.flag("--json", json, "Show each as a line of JSON");
  const Sandbox sandbox = find_sandbox(line, line.parse("ID", 1, 1).front());
  const auto show = [&](const NetworkEvent& event) {
    json ? print_json(describe(event), on_one_line) : print_line(printable(format_event(event)));
  };
  if (follow) {
    unwrap(sandbox.follow_net_log(show));
  } else {
    std::ranges::for_each(unwrap(sandbox.net_log()), show);
  }
  return 0;
}

}  // namespace hutch::cli
