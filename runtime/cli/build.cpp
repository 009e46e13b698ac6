#include "base/error.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/image_verbs.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/config/config_file.hpp"

namespace hutch::cli {

int build(CommandLine& line) {
  BuildOptions options;
  std::string file;
  std::string network = "unrestricted";
  bool quiet = false;
  line.option("--config", "FILE", file, "YAML or JSON with base, packages and setup_script");
  line.option("-t,--tag", "NAME", options.name, "The image's name");
  line.flag("--no-cache", options.no_cache, "Take every step again");
  line.option("--network", "MODE", network, "For the steps: unrestricted (default) or host");
  line.option("--mirror", "URL", options.package_mirror, "A Debian mirror, in place of the host's");
  line.flag("-q,--quiet", quiet, "Show a step's output only if it fails");
  line.parse();
  if (file.empty()) {
    fail(ErrorCode::invalid_argument, "expected --config FILE; see 'hutch build --help'");
  }
  if (network != "unrestricted" && network != "host") {
    fail(ErrorCode::invalid_argument, "a build's network is unrestricted or host, not {}",
         quote(network));
  }
  options.host_network = network == "host";

  SandboxConfig config;
  sandbox::apply_config_file(file, config);
  apply_stores(line.global(), config);
  const auto verbosity = quiet ? images::Verbosity::warnings : images::Verbosity::progress;
  print_line(sandbox::build_image(config, options, verbosity).id);
  return 0;
}

}  // namespace hutch::cli
