#include "runtime/docker/image_requests.hpp"

#include <algorithm>

#include "base/base64.hpp"
#include "base/result.hpp"
#include "base/text.hpp"
#include "runtime/docker/json_object.hpp"

namespace hutch::docker {
namespace {

/// Returns null unless it is JSON in base64, of either alphabet.
Json decode_auth_header(std::string text) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  const Result<Json> json =
      guarded([&] { return parse_client_json(from_base64(text).value_or("")); });
  return json && json->is_object() ? *json : Json();
}

/// Quotes `text` so that a Dockerfile takes it as it is.
std::string literal_word(std::string_view text) {
  std::string word = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '$') {
      word += '\\';
    }
    word += letter;
  }
  return word + '"';
}

std::optional<HealthCheck> read_image_health_check(JsonObject check) {
  HealthCheck read{.test = check.texts("Test"),
                   .interval = check.nanoseconds("Interval"),
                   .timeout = check.nanoseconds("Timeout"),
                   .start_period = check.nanoseconds("StartPeriod"),
                   .start_interval = check.nanoseconds("StartInterval"),
                   .retries = check.integer("Retries")};
  check.refuse_unread();
  return read == HealthCheck() ? std::nullopt : std::optional(std::move(read));
}

}  // namespace

ImageInfo find_image(const ImageStore& store, const std::string& image) {
  Result<ImageInfo> found = store.find(image);
  // By these words `docker inspect` knows to try a network or a volume next.
  if (!found && found.error().code() == ErrorCode::invalid_argument && !parse_image_name(image)) {
    throw with_context("invalid reference format", found.error());
  }
  if (!found && found.error().code() == ErrorCode::not_found) {
    const Result<ImageName> name = parse_image_name(image);
    fail(ErrorCode::not_found, "No such image: {}", name ? name->familiar : printable(image));
  }
  return unwrap(std::move(found));
}

bool lacks_tag(const std::string& name) {
  const Result<ImageName> parsed = parse_image_name(name);
  return parsed && !parsed->tag.empty() && !name.ends_with(":" + parsed->tag);
}

std::string join_image_name(const std::string& repository, const std::string& tag) {
  if (repository.empty() || tag.empty()) {
    return repository;
  }
  if (tag.find('/') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "invalid tag format: {}", quote(tag));
  }
  const bool is_digest = tag.find(':') != std::string::npos;
  return unwrap(parse_image_name(repository)).repository + (is_digest ? "@" : ":") + tag;
}

RegistryCredentials read_auth_config(const Json& config) {
  JsonObject fields(config);
  RegistryCredentials given{fields.text("username"), fields.text("password"),
                            fields.text("identitytoken"), fields.text("registrytoken")};
  if (const auto pair = from_base64(fields.text("auth")); pair && given.user.empty()) {
    const Cut parts = cut(*pair, ':');
    given.user = parts.before;
    given.password = parts.after.value_or("");
  }
  return given;
}

RegistryOptions read_registry_auth(const Request& request, const std::string& image) {
  const std::string full_name = unwrap(parse_image_name(image)).full;
  const Json config = decode_auth_header(request.header("X-Registry-Auth"));
  RegistryOptions options;
  if (const auto given = guarded([&] { return read_auth_config(config); })) {
    options.credentials.emplace(cut(full_name, '/').before, *given);
  }
  return options;
}

std::map<std::string, RegistryCredentials> read_registry_config(const Request& request) {
  const Json configs = decode_auth_header(request.header("X-Registry-Config"));
  std::map<std::string, RegistryCredentials> credentials;
  for (const auto& entry : configs.items()) {
    if (const auto given = guarded([&] { return read_auth_config(entry.value()); })) {
      credentials.emplace(entry.key(), *given);
    }
  }
  return credentials;
}

std::vector<std::string> read_changes(const Request& request) {
  std::vector<std::string> changes;
  for (const std::string& text : request.texts("changes")) {
    bool continues = false;
    for (const std::string_view line : split(text, '\n')) {
      const std::string_view words = trim(line);
      if (words.empty() || words.starts_with('#')) {
        continue;
      }
      std::string& change = continues ? changes.back() : changes.emplace_back();
      continues = words.ends_with('\\');
      change += continues ? line.substr(0, line.rfind('\\')) : line;
    }
  }
  return changes;
}

CommitOptions read_commit_config(const Json& body) {
  JsonObject config(body);
  CommitOptions options{.labels = config.text_map("Labels"),
                        .health_check = read_image_health_check(config.object("Healthcheck"))};
  std::vector<std::string>& changes = options.changes;
  // ENTRYPOINT drops the command, so it comes first.
  for (const char* key : {"Entrypoint", "Cmd"}) {
    if (const std::vector<std::string> words = config.texts(key); !words.empty()) {
      changes.push_back(fmt::format("{} {}", to_upper(key), Json(words).dump()));
    }
  }
  for (const auto& [key, keyword] :
       {std::pair{"User", "USER"}, {"WorkingDir", "WORKDIR"}, {"StopSignal", "STOPSIGNAL"}}) {
    if (const std::string value = config.text(key); !value.empty()) {
      changes.push_back(fmt::format("{} {}", keyword, literal_word(value)));
    }
  }
  for (const std::string& entry : config.texts("Env")) {
    const Cut parts = cut(entry, '=');
    options.env[std::string(parts.before)] = parts.after.value_or("");
  }
  for (const auto& [port, nothing] : config.object_map("ExposedPorts")) {
    changes.push_back("EXPOSE " + literal_word(port));
  }
  for (const auto& [path, nothing] : config.object_map("Volumes")) {
    changes.push_back("VOLUME " + Json::array({literal_word(path)}).dump());
  }
  for (const std::string& trigger : config.texts("OnBuild")) {
    changes.push_back("ONBUILD " + trigger);
  }

  // These have no effect in an image, and clients send a container's whole Config.
  config.ignore({"Hostname", "Domainname", "AttachStdin", "AttachStdout", "AttachStderr", "Tty",
                 "OpenStdin", "StdinOnce", "Image", "ArgsEscaped"});
  // dockerode repeats the query in the body.
  config.ignore({"container", "repo", "tag", "comment", "author", "pause", "changes"});
  config.refuse_unread();
  return options;
}

Json error_line(const std::string& message) {
  return {{"errorDetail", {{"message", message}}}, {"error", message}};
}

void stream_progress(Response& response, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (!response.has_begun()) {
      throw;
    }
    response.write_json(error_line(error.message()));
  }
}

}  // namespace hutch::docker
