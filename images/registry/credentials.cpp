#include "images/registry/credentials.hpp"

#include <vector>

#include "base/base64.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "base/variable.hpp"
#include "images/format/document.hpp"
#include "images/output_file.hpp"
#include "images/program.hpp"
#include "images/reference.hpp"
#include "images/registry/environment.hpp"

namespace hutch::images {
namespace {

/// Docker files a registry under this.
std::string key_for(const std::string& registry) {
  return registry == docker_hub ? "https://index.docker.io/v1/" : registry;
}

/// What a key of "auths" or "credHelpers" applies to: HOST[:PORT][/NAMESPACE]. Old keys are URLs.
std::string scope_of(std::string_view key) {
  if (key.starts_with("https://") || key.starts_with("http://")) {
    key = cut(key.substr(key.find("//") + 2), '/').before;
  }
  const auto [host, path] = cut(key, '/');
  const std::string registry = is_docker_hub(host) ? std::string(docker_hub) : to_lower(host);
  return path && !path->empty() ? fmt::format("{}/{}", registry, *path) : registry;
}

/// The entry with the narrowest scope that covers `name`, or null.
const Json& best_entry(const Json& entries, const std::string& name) {
  static const Json none;
  const Json* best = &none;
  std::size_t longest = 0;
  for (const auto& [key, entry] : entries.items()) {
    const std::string scope = scope_of(key);
    if ((name + "/").starts_with(scope + "/") && scope.size() > longest && !entry.empty()) {
      best = &entry;
      longest = scope.size();
    }
  }
  return *best;
}

/// A program that keeps credentials, by Docker's protocol.
class Helper {
 public:
  static std::optional<Helper> named_in(const Json& file, const std::string& registry) {
    const Json& specific = best_entry(member(file, "credHelpers"), registry);
    const std::string name =
        specific.is_null() ? member_or_empty(file, "credsStore") : specific.get<std::string>();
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
      const std::string user = member_or_empty(json, "Username");
      const std::string secret = member_or_empty(json, "Secret");
      return user == "<token>" ? Credentials{.identity_token = secret} : Credentials{user, secret};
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

  /// Nothing if it has no credentials for the server.
  std::optional<std::string> call(const char* action, std::string_view input) const {
    const ProgramResult result = run_program({program_, action}, input);
    if (result.succeeded) {
      return result.output;
    }
    if ((result.output + result.errors).find("credentials not found") != std::string::npos) {
      return std::nullopt;
    }
    fail(ErrorCode::failed, "{} failed: {}", quote(program_), result.complaint());
  }

  std::string program_;
  std::string server_;
};

std::optional<Credentials> read_entry(const Json& entry) {
  Credentials credentials{member_or_empty(entry, "username"), member_or_empty(entry, "password"),
                          member_or_empty(entry, "identitytoken")};
  if (const std::string encoded = member_or_empty(entry, "auth"); !encoded.empty()) {
    const auto pair = from_base64(trim(encoded));
    if (!pair) {
      fail(ErrorCode::invalid_argument, "an 'auth' value is not in base64");
    }
    const auto [user, password] = cut(*pair, ':');
    credentials.user = user;
    credentials.password = password.value_or("");
  }
  const bool empty = credentials.user.empty() && credentials.identity_token.empty();
  return empty ? std::nullopt : std::optional(credentials);
}

/// In the order of search. Docker's is first, because that is where `login` writes.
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
auto read_auth_file(const std::string& path, Read read) {
  const std::string text = try_read_file(current_directory, path).value_or("");
  return read_document(trim(text).empty() ? "{}" : text, quote(path), read);
}

/// Keeps all that `edit` does not change, and the file as it was if that throws or changes nothing.
template <class Edit>
void edit_auth_file(const std::string& path, Edit edit) {
  if (path.empty()) {
    fail(ErrorCode::invalid_argument, "HOME is not set, so there is no auth file; pass --authfile");
  }
  const Fd directory = ensure_directory(current_directory, split_path(path).parent, 0700);
  const FileLock editing = FileLock::acquire(directory, FileLock::Mode::exclusive);
  read_auth_file(path, [&](const Json& before) {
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

std::string Credentials::basic() const {
  return "Basic " + to_base64(user + ":" + password);
}

std::optional<Credentials> find_credentials(const std::string& auth_file,
                                            const std::string& registry,
                                            const std::string& repository) {
  const std::string name = registry + "/" + repository;
  for (const std::string& path : auth_files(auth_file)) {
    if (!is_readable(path)) {
      continue;
    }
    std::optional<Credentials> found = read_auth_file(path, [&](const Json& file) {
      const auto helper = Helper::named_in(file, registry);
      auto kept = helper ? helper->get() : std::nullopt;
      return kept ? kept : read_entry(best_entry(member(file, "auths"), name));
    });
    if (found) {
      found->source = path;
      return found;
    }
  }
  return std::nullopt;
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
