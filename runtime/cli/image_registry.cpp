#include <unistd.h>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/prompt.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

constexpr std::size_t longest_password = 64 << 10;

void add_auth_file_flag(CommandLine& line, RegistryOptions& options) {
  line.option("--authfile", "FILE", options.auth_file, "In place of Docker's and podman's files");
}

void add_registry_flags(CommandLine& line, RegistryOptions& options) {
  add_auth_file_flag(line, options);
  line.option("--ca-file", "FILE", options.ca_file, "Further certificate authorities, in PEM");
  line.flag("--plain-http", options.plain_http, "Allow HTTP without TLS beyond loopback");
}

std::string parse_registry(CommandLine& line) {
  const Words operands = line.parse("[REGISTRY]", 0, 1);
  return operands.empty() ? "docker.io" : operands[0];
}

std::string without_newline(std::string text) {
  while (text.ends_with('\n') || text.ends_with('\r')) {
    text.pop_back();
  }
  return text;
}

void require_terminal(std::string_view missing) {
  if (::isatty(STDIN_FILENO) != 1) {
    fail(ErrorCode::invalid_argument, "there is no terminal to ask on; pass {}", missing);
  }
}

std::string ask_password() {
  require_terminal("--password-stdin");
  return ask_secret("Password: ");
}

}  // namespace

int pull(CommandLine& line) {
  PullOptions options;
  bool quiet = false;
  line.option("--platform", "OS/ARCH", options.platform, "What to choose (default: the host's)");
  line.flag("-q,--quiet", quiet, "Show no progress");
  add_registry_flags(line, options.registry);
  line.option("--registry-mirror", "URL", options.registry_mirrors, "A registry to try first");
  line.option("--mirror", "URL", options.package_mirror, "The Debian mirror for a built-in image");
  const std::string name = line.parse("NAME[:TAG|@DIGEST]", 1, 1)[0];
  unwrap(open_images(line.global(), progress_unless(quiet)).pull(name, options));
  print_line(unwrap(parse_image_name(name)).full);
  return 0;
}

int push(CommandLine& line) {
  PushOptions options;
  bool quiet = false;
  line.flag("-a,--all-tags", options.all_tags, "Push every tag of the repository");
  line.flag("-q,--quiet", quiet, "Show no progress, and print only the name");
  add_registry_flags(line, options.registry);
  const std::string name = line.parse("NAME[:TAG]", 1, 1)[0];
  const ImageStore store = open_images(line.global(), progress_unless(quiet));
  for (const RemoteImage& image : unwrap(store.push(name, options))) {
    // Scripts take the digest from this line of Docker's.
    print_line(quiet ? image.name
                     : fmt::format("{}: digest: {} size: {}",
                                   unwrap(parse_image_name(image.name)).tag, image.digest,
                                   image.size));
  }
  return 0;
}

int login(CommandLine& line) {
  std::string user;
  RegistryOptions options;
  std::optional<std::string> password;
  bool password_on_stdin = false;
  line.option("-u,--username", "NAME", user, "The user");
  line.option("-p,--password", "TEXT", password,
              "The password, for all to see in the process list");
  line.flag("--password-stdin", password_on_stdin, "Read the password from stdin");
  add_registry_flags(line, options);
  const std::string registry = parse_registry(line);
  if (password && password_on_stdin) {
    fail(ErrorCode::invalid_argument, "--password and --password-stdin exclude each other");
  }

  if (user.empty()) {
    require_terminal("--username");
    user = ask("Username: ");
  }
  if (password_on_stdin) {
    password = without_newline(decode_saved_text(read_all(standard_input, longest_password)));
  }
  unwrap(open_images(line.global())
             .login(registry, user, password ? *password : ask_password(), options));
  print_line("Login Succeeded");
  return 0;
}

int logout(CommandLine& line) {
  RegistryOptions options;
  add_auth_file_flag(line, options);
  const std::string registry = parse_registry(line);
  unwrap(open_images(line.global()).logout(registry, options));
  return 0;
}

}  // namespace hutch::cli
