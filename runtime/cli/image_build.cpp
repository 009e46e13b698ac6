#include "base/error.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/unsupported.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {

int build(CommandLine& line) {
  BuildOptions options;
  std::string file;
  std::string network = "unrestricted";
  bool quiet = false;
  line.option("--config", "FILE", file, "YAML or JSON with base, packages and setup_script");
  line.option("-t,--tag", "NAME", options.name, "The image's name");
  line.flag("--no-cache", options.no_cache, "Run every step again");
  line.option("--network", "MODE", network, "For the steps: unrestricted (default) or host");
  line.option("--mirror", "URL", options.package_mirror, "A Debian mirror, in place of the host's");
  line.flag("-q,--quiet", quiet, "Show a step's output only if it fails");
  if (!line.parse("", 0, 1).empty()) {
    fail(ErrorCode::unsupported, "a build context is not supported: {}", no_dockerfiles);
  }
  if (file.empty()) {
    line.refuse("expected --config FILE");
  }
  if (network != "unrestricted" && network != "host") {
    fail(ErrorCode::invalid_argument, "a build's network is unrestricted or host, not {}",
         quote(network));
  }
  options.host_network = network == "host";

  options.verbosity = progress_unless(quiet);
  SandboxConfig config = unwrap(load_config(file));
  apply_stores(line.global(), config);
  print_line(unwrap(build_image(config, options)).id);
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
