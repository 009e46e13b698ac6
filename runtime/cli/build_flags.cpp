#include "runtime/cli/build_flags.hpp"

#include <unistd.h>

#include <cstdlib>
#include <map>

#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/cli/env_file.hpp"
#include "runtime/cli/flags.hpp"

namespace hutch::cli {
namespace {

/// The KEY=VALUE pairs of one flag. One that nobody takes is an error.
class FlagFields {
 public:
  explicit FlagFields(std::string_view text) {
    for (const std::string& field : split_csv(text)) {
      const Cut parts = cut(field, '=');
      if (!parts.after) {
        fail(ErrorCode::invalid_argument, "expected KEY=VALUE between the commas");
      }
      values_[to_lower(parts.before)] = *parts.after;
    }
  }

  std::string take(const std::string& key) {
    const auto given = values_.extract(key);
    return given ? given.mapped() : "";
  }

  void require_all_taken() const {
    if (!values_.empty()) {
      fail(ErrorCode::unsupported, "the key {} is not supported", quote(values_.begin()->first));
    }
  }

 private:
  std::map<std::string, std::string> values_;
};

/// As in Docker, an id alone names a variable if there is one, and else a file.
void add_build_secret(std::string_view text, DockerfileBuild& build) {
  FlagFields fields(text);
  const std::string id = fields.take("id");
  const std::string type = fields.take("type");
  const std::string variable = fields.take("env");
  std::string source = fields.take("src");
  source = source.empty() ? fields.take("source") : source;
  fields.require_all_taken();
  if (id.empty() || (!type.empty() && type != "file" && type != "env")) {
    fail(ErrorCode::invalid_argument, "expected id=ID, and src=FILE or env=VARIABLE");
  }

  const std::string name = !variable.empty() ? variable : source.empty() ? id : source;
  const char* value = std::getenv(name.c_str());
  if (variable.empty() && type != "env" &&
      (type == "file" || !source.empty() || value == nullptr)) {
    refuse_tilde(name);
    build.secrets[id] = read_file(current_directory, name);
  } else if (value != nullptr) {
    build.secrets[id] = value;
  } else {
    fail(ErrorCode::invalid_argument, "the variable {} is not set", quote(name));
  }
}

void add_build_output(const std::string& text, DockerfileBuild& build) {
  std::string type = text == "-" ? "tar" : "local";
  std::string destination = text;
  if (text.starts_with("type=") || text.starts_with("dest=") || text.starts_with('"')) {
    FlagFields fields(text);
    type = fields.take("type");
    destination = fields.take("dest");
    fields.require_all_taken();
  }
  if ((type == "docker" || type == "image") && destination.empty()) {
    return;
  }
  if (type != "local" && type != "tar") {
    fail(ErrorCode::unsupported,
         "the type must be local or tar; for the image itself, use --push or 'hutch save'");
  }
  const bool to_stdout = destination.empty() || destination == "-";
  if (type == "local" && to_stdout) {
    fail(ErrorCode::invalid_argument, "type=local needs dest=DIRECTORY");
  }
  refuse_tilde(destination);
  build.outputs.push_back(
      {type == "tar" ? BuildOutput::Type::tar : BuildOutput::Type::directory,
       archive_at(to_stdout ? "-" : destination, STDOUT_FILENO, "name a file, or use a pipe")});
}

}  // namespace

DockerfileFlags::DockerfileFlags(CommandLine& line) : line_(line) {
  declare_sources();
  declare_sandbox();
}

void DockerfileFlags::option(const char* names, const char* value_name,
                             CommandLine::Handler handler, const char* help) {
  const std::string name(split(names, ',').back());
  const auto noted = [this, name, handle = std::move(handler)](const std::string& value) {
    last_given_ = name;
    in_context(name, [&] { handle(value); });
  };
  line_.option(names, value_name, CommandLine::Handler(noted), help);
}

void DockerfileFlags::declare_sources() {
  using Text = const std::string&;
  const auto set_file = [this](Text path) { build_.dockerfile = path; };
  const auto set_target = [this](Text stage) { build_.target = stage; };
  const auto add_argument = [this](Text entry) { apply_env_entry(entry, build_.build_args); };
  const auto add_secret = [this](Text fields) { add_build_secret(fields, build_); };
  const auto add_output = [this](Text fields) { add_build_output(fields, build_); };
  const auto add_label = [this](Text entry) { apply_label_entry(entry, build_.labels); };
  option("-f,--file", "FILE", set_file, "The Dockerfile, or - (default: the context's)");
  option("--target", "STAGE", set_target, "The stage to build (default: the last)");
  option("--build-arg", "NAME[=VALUE]", add_argument, "Set an ARG; without a value, to ours");
  option("--secret", "id=ID,src=FILE", add_secret, "For RUN's secret mounts; or env=VARIABLE");
  option("--label", "NAME=VALUE", add_label, "Label the image");
  option("-o,--output", "PATH", add_output,
         "Write the files to a directory, or type=tar,dest=FILE");
}

void DockerfileFlags::declare_sandbox() {
  const auto append_to = [](Words& list) {
    return [&list](const std::string& value) { list.push_back(value); };
  };
  SandboxConfig& config = build_.config;
  const auto add_port = [&config](const std::string& port) {
    config.allowed_local_ports.push_back(parse_port_number(port));
  };
  const auto set_shm_size = [&config](const std::string& size) { config.shm_size = size; };
  const auto set_userns = [&config](const std::string& mode) { config.userns = mode; };
  option("--allow-host", "HOST[:PORT]", append_to(config.allowed_hosts),
         "Let RUN and ADD reach a name, *.name, address or range, and nothing else");
  option("--allow-local-port", "PORT", add_port, "Open a port of the host, as host.hutch.internal");
  option("--vault", "NAME", append_to(config.vaults), "Let RUN use a vault's secrets unseen");
  option("--add-host", "NAME=ADDRESS", append_to(config.extra_hosts), "Add a line to /etc/hosts");
  option("--dns", "ADDRESS", append_to(config.dns), "Ask this name server, and not the host's");
  option("--shm-size", "SIZE", set_shm_size, "The size of /dev/shm (default: 64m)");
  option("--ulimit", "NAME=SOFT[:HARD]", append_to(config.ulimits), "Limit each process");
  option("--userns", "host", set_userns, "Make the steps' root the host's");
  declare_limits(line_, limits_);
}

DockerfileBuild DockerfileFlags::make_build(const std::string& context,
                                            const std::string& network) const {
  if (context.find("://") != std::string::npos || context.starts_with("git@")) {
    fail(ErrorCode::unsupported, "a context cannot be a URL; clone or download it first");
  }
  DockerfileBuild build = build_;
  build.context = archive_at(context, STDIN_FILENO, "name a directory, or use a pipe");
  if (build.dockerfile == "-") {
    if (context == "-") {
      line_.refuse("stdin cannot be both the Dockerfile and the context");
    }
    build.dockerfile.clear();
    build.dockerfile_text = read_all(standard_input, default_file_limit);
  }
  if (const char* epoch = std::getenv("SOURCE_DATE_EPOCH"); epoch != nullptr && *epoch != '\0') {
    build.build_args.emplace("SOURCE_DATE_EPOCH", epoch);
  }
  if (!network.empty()) {
    build.config.network = network;
  }
  apply_limits(limits_, build.config);
  return build;
}

void DockerfileFlags::require_none() const {
  SandboxConfig limited;
  apply_limits(limits_, limited);
  if (!last_given_.empty() || limited != SandboxConfig{}) {
    line_.refuse(fmt::format("{} is for a Dockerfile, and not for --config",
                             last_given_.empty() ? "a limit" : last_given_));
  }
}

}  // namespace hutch::cli
