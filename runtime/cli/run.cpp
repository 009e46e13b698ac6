#include <unistd.h>

#include "base/text.hpp"
#include "runtime/cli/attach.hpp"
#include "runtime/cli/config_flags.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

SandboxConfig parse_new_sandbox(CommandLine& line, CreateOptions& options) {
  options.verbosity = Verbosity::progress;
  line.option("--name", "NAME", options.session_id, "The session id");
  return ConfigFlags(line).parse();
}

void refuse_remove_on_exit(const SandboxConfig& config) {
  if (config.remove_on_exit) {
    fail(ErrorCode::invalid_argument, "remove_on_exit would remove a detached sandbox at once");
  }
}

void note_unmet_requests(const Sandbox& sandbox) {
  if (const Words flags = sandbox.flags_for_unmet_requests(); !flags.empty()) {
    note(
        "the image was made elsewhere, and so did not get what it asks for; if you trust it, add " +
        join(flags, " "));
  }
}

void note_missing_network(const Sandbox& sandbox) {
  if (const Result<SandboxInfo> info = sandbox.info(); info && info->network == "none") {
    note("this sandbox has no network; --network unrestricted or --allow-host gives it one");
  }
}

}  // namespace

int create(CommandLine& line) {
  CreateOptions options;
  const SandboxConfig config = parse_new_sandbox(line, options);
  refuse_remove_on_exit(config);
  const Sandbox sandbox = unwrap(create_sandbox(config, options));
  note_unmet_requests(sandbox);
  print_line(sandbox.container_id());
  return 0;
}

int run(CommandLine& line) {
  bool detach = false;
  line.flag("-d,--detach", detach, "Leave the command running, and return at once");
  AttachFlags attachment;
  attachment.declare_detach_keys(line);
  attachment.declare_sig_proxy(line);
  CreateOptions options;
  const SandboxConfig config = parse_new_sandbox(line, options);
  if (detach) {
    refuse_remove_on_exit(config);
  }
  AttachOptions streams{.terminal_size = terminal_size(),
                        .exits_first = detach || config.auto_remove};
  choose_streams(!detach, config.open_stdin, streams);
  const auto [sandbox, process] = unwrap(run_sandbox(config, options, streams));
  note_unmet_requests(sandbox);
  if (detach) {
    print_line(sandbox.container_id());
    return 0;
  }
  if (config.open_stdin && config.network.empty() && ::isatty(STDIN_FILENO) == 1) {
    note_missing_network(sandbox);
  }
  return join_command(process, config.terminal, attachment);
}

}  // namespace hutch::cli
