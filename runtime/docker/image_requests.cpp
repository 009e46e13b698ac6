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

std::string pair_change(std::string_view keyword, std::string_view name, std::string_view value) {
  return fmt::format("{} {}={}", keyword, literal_word(name), literal_word(value));
}

void add_health_check_change(JsonObject check, std::vector<std::string>& changes) {
  const std::vector<std::string> test = check.texts("Test");
  if (test.empty()) {
    check.refuse_unread();
    return;
  }
  std::string change = "HEALTHCHECK ";
  for (const auto& [key, flag] : {std::pair{"Interval", "interval"},
                                  {"Timeout", "timeout"},
                                  {"StartPeriod", "start-period"},
                                  {"StartInterval", "start-interval"}}) {
    if (const std::int64_t nanoseconds = check.integer(key); nanoseconds != 0) {
      change += fmt::format("--{}={}ns ", flag, nanoseconds);
    }
  }
  if (const std::int64_t retries = check.integer("Retries"); retries != 0) {
    change += fmt::format("--retries={} ", retries);
  }
  if (test.front() == "NONE") {
    change = "HEALTHCHECK NONE";
  } else if (test.front() == "CMD") {
    change += "CMD " + Json(std::vector(test.begin() + 1, test.end())).dump();
  } else if (test.front() == "CMD-SHELL" && test.size() == 2) {
    change += "CMD " + test.back();
  } else {
    check.refuse("Test", "give NONE, CMD and a command, or CMD-SHELL and a script");
  }
  check.refuse_unread();
  changes.push_back(std::move(change));
}

}  // namespace

ImageInfo find_image(const ImageStore& store, const std::string& image) {
  Result<ImageInfo> found = store.find(image);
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

std::vector<std::string> changes_for_config(const Json& body) {
  JsonObject config(body);
  std::vector<std::string> changes;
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
    changes.push_back(pair_change("ENV", parts.before, parts.after.value_or("")));
  }
  for (const auto& [name, value] : config.text_map("Labels")) {
    changes.push_back(pair_change("LABEL", name, value));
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
  add_health_check_change(config.object("Healthcheck"), changes);

  // These have no effect in an image, and clients send a container's whole Config.
  config.ignore({"Hostname", "Domainname", "AttachStdin", "AttachStdout", "AttachStderr", "Tty",
                 "OpenStdin", "StdinOnce", "Image", "ArgsEscaped"});
  // dockerode repeats the query in the body.
  config.ignore({"container", "repo", "tag", "comment", "author", "pause", "changes"});
  config.refuse_unread();
  return changes;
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
