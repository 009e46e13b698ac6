#include <unistd.h>

#include <set>

#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/cli/attach.hpp"
#include "runtime/cli/config_flags.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

/// The file of --cidfile. It is created first, so that a path that will not do leaves no sandbox.
class IdFile {
 public:
  explicit IdFile(std::string path) : path_(std::move(path)) {
    if (!path_.empty()) {
      file_ = in_context("--cidfile", [&] {
        refuse_tilde(path_);
        return open_file(current_directory, path_, O_WRONLY | O_CREAT | O_EXCL, 0666);
      });
    }
  }
  IdFile(const IdFile&) = delete;
  IdFile& operator=(const IdFile&) = delete;
  /// Removes the file unless it has its id.
  ~IdFile() {
    if (file_) {
      ::unlink(path_.c_str());
    }
  }

  /// Nobody would know of a sandbox whose id cannot be written, so that one is removed.
  void write(const Sandbox& sandbox) {
    try {
      if (file_) {
        write_all(file_, sandbox.container_id());
        file_.reset();
      }
    } catch (const Error& error) {
      (void)sandbox.remove({.timeout = std::chrono::milliseconds(0)});
      throw with_context("--cidfile", error);
    }
  }

 private:
  std::string path_;
  Fd file_;
};

/// What `run` and `create` share.
struct NewSandbox {
  explicit NewSandbox(CommandLine& line) {
    bool quiet = false;
    line.option("--name", "NAME", options.session_id, "The session id");
    line.option("--cidfile", "FILE", id_file, "Write the container id to a new file");
    line.flag("-q,--quiet", quiet, "Show no progress of a pull");
    config = ConfigFlags(line).parse();
    options.verbosity = progress_unless(quiet);
  }

  SandboxConfig config;
  CreateOptions options;
  std::string id_file;
};

/// Keeps only the streams that -a names, if it names any.
void narrow_streams(const CommandLine& line, const Words& names, AttachOptions& streams) {
  std::set<std::string> wanted;
  for (const std::string& name : names) {
    if (const std::string& word = *wanted.insert(to_lower(name)).first;
        word != "stdin" && word != "stdout" && word != "stderr") {
      line.refuse("-a takes stdin, stdout or stderr, not " + quote(name));
    }
  }
  if (!wanted.empty()) {
    streams.out = wanted.contains("stdout") ? streams.out : Output::null;
    streams.err = wanted.contains("stderr") ? streams.err : Output::null;
  }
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
  const NewSandbox request(line);
  refuse_remove_on_exit(request.config);
  IdFile id_file(request.id_file);
  const Sandbox sandbox = unwrap(create_sandbox(request.config, request.options));
  id_file.write(sandbox);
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
  Words attached;
  line.option("-a,--attach", "STREAM", attached, "Show only stdout or stderr");
  const NewSandbox request(line);
  const SandboxConfig& config = request.config;
  if (detach && !attached.empty()) {
    line.refuse("-a and -d exclude each other");
  }
  if (detach) {
    refuse_remove_on_exit(config);
  }
  AttachOptions streams{.terminal_size = terminal_size(),
                        .exits_first = detach || config.auto_remove};
  choose_streams(!detach, config.open_stdin, streams);
  narrow_streams(line, attached, streams);
  IdFile id_file(request.id_file);
  const auto [sandbox, process] = unwrap(run_sandbox(config, request.options, streams));
  id_file.write(sandbox);
  note_unmet_requests(sandbox);
  if (detach) {
    print_line(sandbox.container_id());
    return 0;
  }
  if (streams.out == Output::null && streams.err == Output::null) {
    print_line(sandbox.container_id());
  }
  if (config.open_stdin && config.network.empty() && ::isatty(STDIN_FILENO) == 1) {
    note_missing_network(sandbox);
  }
  return join_command(process, config.terminal, attachment);
}

}  // namespace hutch::cli
