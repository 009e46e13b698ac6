#include <csignal>

#include "base/excerpt.hpp"
#include "base/interrupt.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/mcp/context.hpp"

namespace hutch::mcp {
namespace {

constexpr std::chrono::seconds job_stop_timeout{5};
constexpr std::chrono::seconds job_write_timeout{10};

/// While this object exists, the current thread is interrupted after `limit`, as well as by a
/// cancellation.
class TimeLimit {
 public:
  explicit TimeLimit(std::chrono::seconds limit) : end_(std::chrono::steady_clock::now() + limit) {}
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit() { exchange_interrupt_check(outer_); }

  [[nodiscard]] bool has_passed() const { return std::chrono::steady_clock::now() >= end_; }

 private:
  std::chrono::steady_clock::time_point end_;
  InterruptCheck check_ = [this] { return has_passed() || (outer_ != nullptr && (*outer_)()); };
  const InterruptCheck* outer_ = exchange_interrupt_check(&check_);
};

/// So that a job finds what the shell would, as in a virtual environment that is active.
std::map<std::string, std::string> exported_variables(const Context& context) {
  const std::string block = context.ask_shell("command -p cat /proc/self/environ");
  std::map<std::string, std::string> variables;
  for (const std::string_view entry : split(block, '\0')) {
    if (const auto [name, value] = cut(entry, '='); !name.empty() && value && is_utf8(entry)) {
      variables.emplace(name, *value);
    }
  }
  return variables;
}

Job start_job(const Context& context, const std::string& name, const std::string& command) {
  if (command.empty()) {
    fail(ErrorCode::invalid_argument, "start needs the argument 'command'");
  }
  return unwrap(context.sandbox.spawn({command}, {.name = name,
                                                  .env = exported_variables(context),
                                                  .cwd = unwrap(context.shell().directory()),
                                                  .shell = true}));
}

void wait_at_most(const Job& job, std::chrono::seconds timeout) {
  if (const auto ended = job.wait(timeout);
      !ended && ended.error().code() != ErrorCode::timed_out) {
    unwrap(ended);
  }
}

/// An empty `input` is its end.
void write_input(const Job& job, const std::string& input) {
  // A job that does not read would hold up every later call.
  const TimeLimit limit(job_write_timeout);
  const Result<void> written = input.empty() ? job.close_input() : job.write(input);
  if (!written && limit.has_passed()) {
    fail(ErrorCode::timed_out, "the job has not read all of its input");
  }
  unwrap(written);
}

std::string status_of(const JobInfo& info) {
  return info.exit ? describe_exit(*info.exit) : "running";
}

ToolResult report(const Job& job, std::uint64_t offset) {
  // The status comes first, so that all the output of a job that has ended is shown.
  const JobInfo info = unwrap(job.info());
  const JobOutput output = unwrap(job.logs(offset));
  Excerpt text(max_text_size);
  if (output.offset > offset) {
    text.append(fmt::format("[{} older bytes are no longer kept]\n", output.offset - offset));
  }
  text.append(output.data);
  ToolResult result{text.text()};
  result.add_note(
      fmt::format("{}; offset {} goes on", status_of(info), output.offset + output.data.size()));
  return result;
}

ToolResult list_jobs(const Context& context) {
  constexpr std::size_t shown_size = 100;
  Excerpt text(max_text_size);
  for (const Job& job : unwrap(context.sandbox.jobs())) {
    const auto name = context.short_name(job.name());
    if (const auto info = job.info(); name && info) {
      text.append(fmt::format("{} ({}): {}\n", *name, status_of(*info),
                              printable(info->argv.back().substr(0, shown_size))));
    }
  }
  return {text.text()};
}

ToolResult manage_job(const Context& context, const Arguments& given) {
  const std::string& action = given.text("action");
  if (action == "list") {
    return list_jobs(context);
  }
  if (action != "start" && !given.text("command").empty()) {
    fail(ErrorCode::invalid_argument, "only start takes a command");
  }
  if (action != "write" && !given.text("input").empty()) {
    fail(ErrorCode::invalid_argument, "only write takes input");
  }
  const std::string name = context.full_name(given.text("name"));
  const Job job = action == "start" ? start_job(context, name, given.text("command"))
                                    : unwrap(context.sandbox.job(name));
  if (action == "write") {
    write_input(job, given.text("input"));
  } else if (action == "stop") {
    unwrap(job.kill(SIGTERM));
    wait_at_most(job, job_stop_timeout);
    unwrap(job.kill(SIGKILL));
  }
  if (const std::chrono::seconds wait(given.number("wait")); wait.count() != 0) {
    wait_at_most(job, wait);
  }
  return report(job, given.number("offset"));
}

}  // namespace

Tool job_tool(const Context& context) {
  constexpr std::int64_t max_offset = std::int64_t{1} << 52;
  return {"job",
          "Run a server or other long command in the background. It starts in the shell's "
          "directory, with its exported variables. Every action but list returns the job's output "
          "and status.",
          {{"action", "What to do", Text{{}, {"start", "read", "write", "stop", "list"}}},
           {"name", "The job's, of your choice: letters, digits and hyphens", Text{""}},
           {"command", "For start: one or more lines of shell", Text{""}},
           {"input", "For write: text for its stdin. Empty text closes that", Text{""}},
           {"offset", "The first byte of output to return", Number{0, max_offset, 0}},
           {"wait", "The most seconds to wait for its end first", Number{0, 86'400, 1}}},
          [context](const Arguments& given) { return manage_job(context, given); }};
}

}  // namespace hutch::mcp
