#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/io.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"
#include "images/reference.hpp"
#include "runtime/build/builder.hpp"
#include "runtime/cli/image_verbs.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/prompt.hpp"

namespace hutch::cli {
namespace {

using images::Verbosity;

constexpr std::size_t longest_password = 64 << 10;

void add_auth_file_flag(CommandLine& line, RegistryOptions& options) {
  line.option("--authfile", "FILE", options.auth_file, "In place of Docker's and podman's files");
}

void add_registry_flags(CommandLine& line, RegistryOptions& options) {
  add_auth_file_flag(line, options);
  line.option("--ca-file", "FILE", options.ca_file, "Further certificate authorities, in PEM");
  line.flag("--plain-http", options.plain_http, "Allow HTTP without TLS beyond loopback");
}

/// Docker takes a URL here too.
std::string registry_in(const std::vector<std::string>& operands) {
  if (operands.empty()) {
    return std::string(images::docker_hub);
  }
  std::string_view host = operands[0];
  if (host.starts_with("https://") || host.starts_with("http://")) {
    host = cut(host.substr(host.find("//") + 2), '/').before;
  }
  return std::string(host);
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

std::string ask_user() {
  require_terminal("--username");
  write_all(standard_error, "Username: ");
  std::array<char, 1024> line;
  return without_newline({line.data(), read_some(standard_input, line)});
}

std::string ask_password() {
  require_terminal("--password-stdin");
  return ask_secret("Password: ");
}

}  // namespace

int pull(CommandLine& line) {
  images::PullJob job;
  PullOptions& options = job.options;
  bool quiet = false;
  line.option("--platform", "OS/ARCH", options.platform, "What to choose (default: the host's)");
  line.flag("-q,--quiet", quiet, "Show no progress");
  add_registry_flags(line, options.registry);
  line.option("--registry-mirror", "URL", options.registry_mirrors, "A registry to try first");
  line.option("--mirror", "URL", options.package_mirror, "The Debian mirror for a built-in image");
  job.image_name = line.parse("NAME[:TAG|@DIGEST]", 1, 1)[0];

  sandbox::Builder builder({.store = sandbox::Store(line.global().root),
                            .image_stores = line.global().image_stores,
                            .verbosity = quiet ? Verbosity::warnings : Verbosity::progress});
  print_line(builder.pull(job).name);
  return 0;
}

int login(CommandLine& line) {
  images::LoginJob job;
  std::optional<std::string> password;
  bool password_on_stdin = false;
  line.option("-u,--username", "NAME", job.user, "The user");
  line.option("-p,--password", "TEXT", password,
              "The password, for all to see in the process list");
  line.flag("--password-stdin", password_on_stdin, "Read the password from stdin");
  add_registry_flags(line, job.options);
  job.registry = registry_in(line.parse("[REGISTRY]", 0, 1));
  if (password && password_on_stdin) {
    fail(ErrorCode::invalid_argument, "--password and --password-stdin exclude each other");
  }

  if (job.user.empty()) {
    job.user = ask_user();
  }
  if (password_on_stdin) {
    password = without_newline(decode_saved_text(read_all(standard_input, longest_password)));
  }
  job.password = password ? *password : ask_password();
  open_images(line).login(job, Verbosity::warnings);
  print_line("Login Succeeded");
  return 0;
}

int logout(CommandLine& line) {
  images::LogoutJob job;
  add_auth_file_flag(line, job.options);
  job.registry = registry_in(line.parse("[REGISTRY]", 0, 1));
  open_images(line).logout(job, Verbosity::warnings);
  return 0;
}

}  // namespace hutch::cli
