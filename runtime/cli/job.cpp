#include <array>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "runtime/cli/attach.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

Job parse_job(CommandLine& line) {
  const Words operands = line.parse("ID NAME", 2, 2);
  return unwrap(find_sandbox(line, operands[0]).job(operands[1]));
}

int for_each_job(CommandLine& line, const std::function<Result<void>(const Job&)>& action) {
  const Words operands = line.parse("ID NAME...", 2, CommandLine::any_number);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  return for_each_operand(std::span(operands).subspan(1), [&](const std::string& name) {
    unwrap(action(unwrap(sandbox.job(name))));
    print_line(name);
  });
}

int job_start(CommandLine& line) {
  JobOptions options;
  bool terminal = false;
  CommandFlags flags;
  line.option("--name", "NAME", options.name, "By default, one is chosen");
  line.flag("-t,--tty", terminal, "Give the command a terminal");
  flags.declare(line);
  declare_duration(line, "--timeout", options.timeout,
                   "Then kill the command and all that it started");
  declare_size(line, "--log-limit", options.log_limit,
               "Keep this much of its last output (default: 1m)");
  const Words operands = line.parse_until_command("ID COMMAND [ARG...]", 2);
  const auto command = operands.begin() + (operands[1] == "--" ? 2 : 1);

  flags.apply_to(options);
  if (terminal) {
    options.tty = terminal_size();
  }
  const Sandbox sandbox = find_sandbox(line, operands.front());
  print_line(unwrap(sandbox.spawn({command, operands.end()}, options)).name());
  return 0;
}

int job_ls(CommandLine& line) {
  Listing listing(line);
  const Words operands = line.parse("ID", 1, 1);
  std::vector<JobInfo> jobs;
  for (const Job& job : unwrap(find_sandbox(line, operands[0]).jobs())) {
    // Another client may have removed it meanwhile.
    if (Result<JobInfo> info = job.info(); info || info.error().code() != ErrorCode::not_found) {
      jobs.push_back(unwrap(std::move(info)));
    }
  }
  listing.show(jobs, {"NAME", "STATUS", "STARTED", "COMMAND"}, [](const JobInfo& job) -> Row {
    return {job.name, job.exit ? fmt::format("exited ({})", job.exit->code) : "running",
            brief_time(format_time(to_nanoseconds(job.started))), join(job.argv, " ")};
  });
  return 0;
}

int job_logs(CommandLine& line) {
  bool follow = false;
  std::uint64_t offset = 0;
  line.flag("-f,--follow", follow, "Go on until the job ends");
  declare_size(line, "--offset", offset, "Begin this far into its output");
  const Job job = parse_job(line);
  const auto show = [&](const JobOutput& output) {
    if (output.offset > offset) {
      note(fmt::format("{} bytes of the output are no longer kept", output.offset - offset));
    }
    print(output.data);
    offset = output.offset + output.data.size();
    return !output.data.empty();
  };
  if (!follow) {
    show(unwrap(job.logs(offset)));
    return 0;
  }
  Pending<JobOutput> pieces = unwrap(job.follow_logs(offset));
  while (show(unwrap(pieces.wait()))) {
  }
  return 0;
}

int job_write(CommandLine& line) {
  bool closes = false;
  line.flag("--close", closes, "Then give the job end of file");
  const Job job = parse_job(line);
  std::array<char, 64 << 10> buffer;
  while (const std::size_t count = read_some(standard_input, buffer)) {
    unwrap(job.write({buffer.data(), count}));
  }
  if (closes) {
    unwrap(job.close_input());
  }
  return 0;
}

int job_attach(CommandLine& line) {
  bool no_stdin = false;
  AttachFlags flags;
  line.flag("--no-stdin", no_stdin, "Do not give the job our stdin");
  flags.declare_detach_keys(line);
  flags.declare_sig_proxy(line);
  const Job job = parse_job(line);
  const bool terminal = unwrap(job.info()).has_terminal;
  return join_as_guest(unwrap(job.attach(guest_streams(!no_stdin))), terminal, std::move(flags));
}

int job_wait(CommandLine& line) {
  Timeout timeout;
  declare_duration(line, "--timeout", timeout, "Then fail, and leave the job running");
  const Job job = parse_job(line);
  print_line(std::to_string(unwrap(job.wait(timeout)).code));
  return 0;
}

int job_kill(CommandLine& line) {
  int signal = SIGKILL;
  const auto set = [&](const std::string& name) { signal = unwrap(signal_number(name)); };
  line.option("-s,--signal", "SIGNAL", set, "A name or a number (default: KILL)");
  return for_each_job(line, [&](const Job& job) { return job.kill(signal); });
}

int job_rm(CommandLine& line) {
  return for_each_job(line, &Job::remove);
}

}  // namespace

Json describe(const JobInfo& job) {
  const ExitStatus exit = job.exit.value_or(ExitStatus{});
  return {{"name", job.name},
          {"command", job.argv},
          {"terminal", job.has_terminal},
          {"pid", job.pid},
          {"status", job.exit ? "exited" : "running"},
          {"exit_code", job.exit ? Json(exit.code) : Json()},
          {"timed_out", exit.timed_out},
          {"out_of_memory", exit.out_of_memory},
          {"started_at", format_time(to_nanoseconds(job.started))},
          {"log_start", job.log_start},
          {"log_end", job.log_end}};
}

std::span<const Verb> job_verbs() {
  static constexpr std::array verbs = {
      Verb{"start", "Start a command in the background, and print its name", job_start},
      Verb{"ls", "List a sandbox's jobs", job_ls},
      Verb{"logs", "Show what a job wrote", job_logs},
      Verb{"write", "Send our stdin to a job", job_write},
      Verb{"attach", "Join a job that is running", job_attach},
      Verb{"wait", "Wait until a job ends, and print its exit status", job_wait},
      Verb{"kill", "Send a signal to jobs", job_kill},
      Verb{"rm", "Kill jobs, and forget them", job_rm}};
  return verbs;
}

}  // namespace hutch::cli
