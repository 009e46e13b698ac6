#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/output_file.hpp"
#include "runtime/cli/build_display.hpp"
#include "runtime/cli/build_flags.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

/// The flags that a Dockerfile and an environment share.
struct BuildFlags {
  explicit BuildFlags(CommandLine& line) {
    line.option("-t,--tag", "NAME", names, "A name for the image");
    line.flag("--no-cache", options.no_cache, "Run every step again");
    line.flag("--pull", pull, "Ask the registry for newer base images");
    line.flag("--push", push, "Push the image under each of its names");
    line.option("--platform", "OS/ARCH", platform, "What to build for (default: the host's)");
    line.option("--network", "MODE", network,
                "For the steps: unrestricted (default), none or host");
    line.option("--mirror", "URL", options.package_mirror,
                "A Debian mirror, in place of the host's");
    line.option("--iidfile", "FILE", id_file, "Write the image's id to this file");
    line.option("--progress", "STYLE", progress, "auto (default), tty, plain or quiet");
    line.flag("-q,--quiet", quiet, "Show a step's output only if it fails");
  }

  void check(const CommandLine& line) {
    if (progress == "auto") {
      const char* terminal = std::getenv("TERM");
      const bool is_dumb = terminal == nullptr || std::string_view(terminal) == "dumb";
      progress = ::isatty(STDERR_FILENO) == 1 && !is_dumb ? "tty" : "plain";
    }
    if (progress != "tty" && progress != "plain" && progress != "quiet") {
      line.refuse(fmt::format("--progress is auto, tty, plain or quiet, not {}", quote(progress)));
    }
    progress = quiet ? "quiet" : progress;
    if (push && names.empty()) {
      line.refuse("--push needs -t NAME");
    }
    options.host_network = network == "host";
    if (network == "host" || network == "default" || network == "bridge") {
      network.clear();
    }
    options.verbosity = progress_unless(progress != "plain");
  }

  void apply_to(SandboxConfig& config, const GlobalOptions& global) const {
    apply_stores(global, config);
    config.pull = pull ? "always" : config.pull;
    config.platform = platform.empty() ? config.platform : platform;
  }

  ImageInfo run(const std::function<Result<ImageInfo>(const BuildOptions&)>& build) const {
    if (progress != "tty") {
      return unwrap(build(options));
    }
    BuildDisplay display;
    BuildOptions shown = options;
    shown.verbosity = Verbosity::silent;
    shown.on_event = [&](const BuildEvent& event) { display.show(event); };
    // The build asks this several times a second, which keeps the clocks of silent steps going.
    const InterruptScope ticks([&] {
      display.refresh();
      return false;
    });
    return unwrap(build(shown));
  }

  BuildOptions options;
  Words names;
  std::string platform;
  std::string network;
  std::string id_file;
  std::string progress = "auto";
  bool pull = false;
  bool push = false;
  bool quiet = false;
};

ImageInfo build_environment(const SandboxConfig& config, BuildFlags flags) {
  if (!flags.network.empty() && flags.network != "unrestricted") {
    fail(ErrorCode::invalid_argument, "an environment's network is unrestricted or host, not {}",
         quote(flags.network));
  }
  for (const std::string& name : flags.names) {
    unwrap(parse_image_name(name));
    flags.options.name = name;
  }
  ImageInfo image =
      flags.run([&](const BuildOptions& options) { return build_image(config, options); });
  for (std::size_t other = 0; other + 1 < flags.names.size(); ++other) {
    unwrap(unwrap(ImageStore::open(config.root, config.image_stores))
               .tag(image.id, flags.names[other]));
  }
  return image;
}

}  // namespace

int build(CommandLine& line) {
  std::string environment;
  line.option("--config", "FILE", environment, "Build an environment, in place of a CONTEXT");
  BuildFlags flags(line);
  DockerfileFlags dockerfile(line);
  line.footer("A CONTEXT is a directory, a tar, or - for a tar or a Dockerfile on stdin.");
  const Words operands = line.parse("[CONTEXT]", 0, 1);
  if (operands.empty() == environment.empty()) {
    line.refuse("expected a CONTEXT such as '.', or else --config FILE");
  }
  flags.check(line);

  ImageInfo image;
  // An environment's file may name its own store.
  SandboxConfig config;
  bool stdout_is_taken = false;
  if (operands.empty()) {
    dockerfile.require_none();
    config = unwrap(load_config(environment));
    flags.apply_to(config, line.global());
    image = build_environment(config, flags);
  } else {
    DockerfileBuild wanted = dockerfile.make_build(operands.front(), flags.network);
    wanted.names = flags.names;
    if (!flags.id_file.empty() && wanted.names.empty() && !wanted.outputs.empty()) {
      line.refuse("-o makes no image for --iidfile, unless -t names one");
    }
    flags.apply_to(wanted.config, line.global());
    config = wanted.config;
    image =
        flags.run([&](const BuildOptions& options) { return build_dockerfile(wanted, options); });
    stdout_is_taken = std::ranges::any_of(wanted.outputs, [](const BuildOutput& output) {
      return output.destination.descriptor == STDOUT_FILENO;
    });
  }

  if (!flags.id_file.empty()) {
    write_output_file(flags.id_file, [&](BorrowedFd file) { write_all(file, image.id); });
  }
  for (const std::string& name : flags.push ? flags.names : Words{}) {
    const Verbosity verbosity = progress_unless(flags.progress == "quiet");
    unwrap(unwrap(ImageStore::open(config.root, config.image_stores, verbosity)).push(name));
  }
  if (!stdout_is_taken && !image.id.empty()) {
    print_line(image.id);
  }
  return 0;
}

int commit(CommandLine& line) {
  CommitOptions options{.verbosity = Verbosity::progress};
  line.option("-a,--author", "TEXT", options.author, "Who made the image");
  line.option("-m,--message", "TEXT", options.comment, "What changed");
  line.option("-c,--change", "INSTRUCTION", options.changes,
              "Apply a Dockerfile's instruction, such as ENV or CMD");
  line.flag("-p,--pause", options.pause, "Pause the sandbox meanwhile (default: true)");
  const Words operands = line.parse("ID [NAME]", 1, 2);
  options.name = operands.size() > 1 ? operands[1] : "";
  print_line(unwrap(find_sandbox(line, operands[0]).commit(options)));
  return 0;
}

}  // namespace hutch::cli
