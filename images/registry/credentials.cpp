#include "images/registry/credentials.hpp"

#include <map>
#include <vector>

#include "base/base64.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/output_file.hpp"
#include "base/path.hpp"
#include "base/saved_text.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "base/variable.hpp"
#include "images/format/document.hpp"
#include "images/host/program.hpp"
#include "images/reference.hpp"
#include "images/registry/environment.hpp"

namespace hutch::images {
namespace {

/// Returns the key under which Docker stores a registry's credentials.
std::string key_for(const std::string& registry) {
  return registry == docker_hub ? "https://index.docker.io/v1/" : registry;
}

/// Returns the HOST[:PORT][/NAMESPACE] of a key in "auths" or "credHelpers". Old keys are URLs.
std::string scope_of(std::string_view key) {
  const Url url = Url::parse(key).value_or(Url());
  const std::string scope = url.is_http() ? url.host_and_port() : std::string(key);
  const auto [host, path] = cut(scope, '/');
  const std::string registry = is_docker_hub(host) ? std::string(docker_hub) : to_lower(host);
  return path && !path->empty() ? fmt::format("{}/{}", registry, *path) : registry;
}

/// Go, and therefore Docker, matches a field's name in any case. Returns null if it is missing.
const Json& field(const Json& object, const std::string& name) {
  if (!object.is_object() && !object.is_null()) {
    fail(ErrorCode::invalid_argument, "it has {} where an object belongs", object.type_name());
  }
  for (const auto& [key, value] : object.items()) {
    if (!object.contains(name) && to_lower(key) == to_lower(name)) {
      return value;
    }
  }
  return member(object, name);
}

std::string text_field(const Json& object, const std::string& name) {
  const Json& value = field(object, name);
  return value.is_null() ? "" : value.get<std::string>();
}

/// Returns the entries whose scope covers `name`, the narrowest first.
std::vector<const Json*> entries_for(const Json& entries, const std::string& name) {
  std::multimap<std::size_t, const Json*, std::greater<>> by_length;
  for (const auto& [key, entry] : entries.items()) {
    if (const std::string scope = scope_of(key); (name + "/").starts_with(scope + "/")) {
      by_length.emplace(scope.size(), &entry);
    }
  }
  std::vector<const Json*> found;
  for (const auto& [length, entry] : by_length) {
    found.push_back(entry);
  }
  return found;
}

/// Docker leaves empty entries in its file, and some helpers answer with one.
std::optional<Credentials> unless_empty(Credentials credentials) {
  if (printable(credentials.registry_token) != credentials.registry_token) {
    fail(ErrorCode::invalid_argument, "a 'registrytoken' has a control character");
  }
  const bool empty = credentials.user.empty() && credentials.identity_token.empty() &&
                     credentials.registry_token.empty();
  return empty ? std::nullopt : std::optional(std::move(credentials));
}

/// A program that keeps credentials, by Docker's protocol.
class Helper {
 public:
  static std::optional<Helper> named_in(const Json& file, const std::string& registry) {
    const std::vector<const Json*> specific = entries_for(field(file, "credHelpers"), registry);
    const std::string name =
        specific.empty() ? text_field(file, "credsStore") : specific.front()->get<std::string>();
    if (name.find('/') != std::string::npos) {
      fail(ErrorCode::invalid_argument, "{} is not the name of a credential helper", quote(name));
    }
    return name.empty() ? std::nullopt : std::optional(Helper(name, key_for(registry)));
  }

  [[nodiscard]] std::optional<Credentials> get() const {
    const auto answer = call("get", server_);
    if (!answer) {
      return std::nullopt;
    }
    return read_document(*answer, "the answer of " + quote(program_), [](const Json& json) {
      const std::string user = text_field(json, "Username");
      const std::string secret = text_field(json, "Secret");
      return unless_empty(user == "<token>" ? Credentials{{.identity_token = secret}}
                                            : Credentials{{user, secret}});
    });
  }

  void store(const Credentials& credentials) const {
    const Json request = {
        {"ServerURL", server_}, {"Username", credentials.user}, {"Secret", credentials.password}};
    if (!call("store", request.dump())) {
      fail(ErrorCode::failed, "{} did not store the password", quote(program_));
    }
  }

  [[nodiscard]] bool erase() const { return get() && call("erase", server_); }

 private:
  Helper(const std::string& name, std::string server)
      : program_("docker-credential-" + name), server_(std::move(server)) {}

  /// Returns `std::nullopt` if it has no credentials for the server.
  std::optional<std::string> call(const char* action, std::string_view input) const {
    const ProgramResult result = run_program({program_, action}, input);
    if (result.succeeded) {
      return result.output;
    }
    if ((result.output + result.errors).find("credentials not found") != std::string::npos) {
      return std::nullopt;
    }
    fail(ErrorCode::failed, "{} failed: {}", quote(program_), result.error_text());
  }

  std::string program_;
  std::string server_;
};

std::optional<Credentials> read_entry(const Json& entry) {
  Credentials credentials{{text_field(entry, "username"), text_field(entry, "password"),
                           text_field(entry, "identitytoken"), text_field(entry, "registrytoken")}};
  if (std::string encoded = text_field(entry, "auth"); !encoded.empty()) {
    // The program base64 breaks long lines.
    std::erase_if(encoded, [](char letter) { return letter == '\n' || letter == '\r'; });
    const auto pair = from_base64(trim(encoded));
    if (!pair) {
      fail(ErrorCode::invalid_argument, "an 'auth' value is not in base64");
    }
    const auto [user, password] = cut(*pair, ':');
    credentials.user = user;
    credentials.password = password.value_or("");
  }
  return unless_empty(std::move(credentials));
}

/// Returns the files in search order. Docker's is first, because `login` writes there.
std::vector<std::string> auth_files(const std::string& chosen) {
  if (std::string only = chosen.empty() ? variable("REGISTRY_AUTH_FILE") : chosen; !only.empty()) {
    return {std::move(only)};
  }
  const auto file_in = [](const std::string& directory, const char* name) {
    return directory.empty() ? directory : directory + name;
  };
  return {file_in(docker_config_directory(), "/config.json"),
          file_in(containers_runtime_directory(), "/auth.json"),
          file_in(containers_config_directory(), "/auth.json")};
}

template <class Read>
auto read_settings(std::string_view bytes, const std::string& source, Read read) {
  const std::string text = in_context(quote(source), [&] { return decode_saved_text(bytes); });
  return read_document(trim(text).empty() ? "{}" : text, quote(source), read);
}

/// Looks in one file or variable after another, until it has found credentials.
class Search {
 public:
  Search(std::string registry, const std::string& repository)
      : registry_(std::move(registry)), name_(registry_ + "/" + repository) {}

  void look_in(const std::string& source, const std::function<std::string()>& read) {
    std::string content;
    attempt(source, [&] {
      content = read();
      return read_settings(content, source, [&](const Json& file) { return ask_helper(file); });
    });
    // A helper that fails does not hide the entries beside its name.
    attempt(source, [&] {
      return read_settings(content, source, [&](const Json& file) { return read_auths(file); });
    });
  }

  [[nodiscard]] const CredentialSearch& result() const { return result_; }

 private:
  [[nodiscard]] std::optional<Credentials> ask_helper(const Json& file) const {
    const auto helper = Helper::named_in(file, registry_);
    return helper ? helper->get() : std::nullopt;
  }

  [[nodiscard]] std::optional<Credentials> read_auths(const Json& file) const {
    for (const Json* entry : entries_for(field(file, "auths"), name_)) {
      if (auto credentials = read_entry(*entry)) {
        return credentials;
      }
    }
    return std::nullopt;
  }

  void attempt(const std::string& source, const std::function<std::optional<Credentials>()>& find) {
    if (result_.found) {
      return;
    }
    try {
      result_.found = find();
      if (result_.found) {
        result_.found->source = source;
      }
    } catch (const Error& error) {
      if (result_.failure.empty()) {
        result_.failure = error.message();
      }
    }
  }

  std::string registry_;
  std::string name_;
  CredentialSearch result_;
};

/// Keeps what `edit` does not change, and writes nothing if it throws or changes nothing.
template <class Edit>
void edit_auth_file(const std::string& path, Edit edit) {
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "HOME is not set, so there is no auth file; pass --authfile");
  }
  const Fd directory = ensure_directory(current_directory, split_path(path).parent, 0700);
  const FileLock editing = FileLock::acquire(directory, FileLock::Mode::exclusive);
  read_settings(try_read_file(current_directory, path).value_or(""), path, [&](const Json& before) {
    Json after = before;
    edit(after);
    if (after != before) {
      write_output_file(path,
                        [&](BorrowedFd file) { write_all(file, after.dump(1, '\t') + "\n"); });
    }
  });
}

/// A registry may be there under several spellings.
bool erase_entries(Json& file, const std::string& registry) {
  std::vector<std::string> keys;
  for (const auto& [key, entry] : member(file, "auths").items()) {
    if (scope_of(key) == registry) {
      keys.push_back(key);
    }
  }
  for (const std::string& key : keys) {
    file["auths"].erase(key);
  }
  return !keys.empty();
}

}  // namespace

CredentialSearch find_credentials(const std::string& auth_file, const std::string& registry,
                                  const std::string& repository) {
  Search search(registry, repository);
  if (auth_file.empty()) {
    search.look_in(auth_variable, [] { return variable(auth_variable); });
  }
  for (const std::string& path : auth_files(auth_file)) {
    if (is_readable(path)) {
      search.look_in(path, [&] { return read_file(current_directory, path); });
    }
  }
  return search.result();
}

CredentialSearch find_credentials(const RegistryOptions& options, const std::string& registry,
                                  const std::string& repository) {
  for (const auto& [key, given] : options.credentials) {
    if (auto found = scope_of(key) == registry ? unless_empty({given}) : std::nullopt) {
      return {std::move(found)};
    }
  }
  return find_credentials(options.auth_file, registry, repository);
}

std::optional<std::string> store_credentials(const std::string& auth_file,
                                             const std::string& registry,
                                             const Credentials& credentials) {
  const std::string path = auth_files(auth_file).front();
  bool in_helper = false;
  edit_auth_file(path, [&](Json& file) {
    erase_entries(file, registry);
    Json& entry = file["auths"][key_for(registry)] = Json::object();
    if (const auto helper = Helper::named_in(file, registry)) {
      helper->store(credentials);
      in_helper = true;
    } else {
      entry["auth"] = to_base64(credentials.user + ":" + credentials.password);
    }
  });
  return in_helper ? std::nullopt : std::optional(path);
}

bool erase_credentials(const std::string& auth_file, const std::string& registry) {
  const std::string path = auth_files(auth_file).front();
  bool erased = false;
  if (is_readable(path)) {
    edit_auth_file(path, [&](Json& file) {
      const auto helper = Helper::named_in(file, registry);
      erased = helper && helper->erase();
      erased = erase_entries(file, registry) || erased;
    });
  }
  return erased;
}

}  // namespace hutch::images
