#include "netns/vaults.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace hutch::netns {
namespace {

constexpr const char* directory_name = "vaults";
constexpr std::string_view suffix = ".json";

std::string file_of(const std::string& vault) {
  check_vault_name(vault);
  return vault + std::string(suffix);
}

std::string path_of(const std::string& vault) {
  return fmt::format("{}/{}", directory_name, file_of(vault));
}

std::optional<Secrets> try_read(BorrowedFd store, const std::string& vault) {
  const auto text = try_read_file(store, path_of(vault));
  if (!text) {
    return std::nullopt;
  }
  return in_context(fmt::format("the vault {}", quote(vault)), [&] { return decode_vault(*text); });
}

[[noreturn]] void fail_missing(std::string_view kind, std::string_view name) {
  fail(ErrorCode::not_found, "there is no {} {}; see 'hutch vault ls'", kind, quote(name));
}

Secrets read(BorrowedFd store, const std::string& vault) {
  auto secrets = try_read(store, vault);
  if (!secrets) {
    fail_missing("vault", vault);
  }
  return std::move(*secrets);
}

/// Holds the lock that is needed to change vaults.
class Editor {
 public:
  explicit Editor(BorrowedFd store)
      : directory_(ensure_directory(store, directory_name, 0700)),
        lock_(FileLock::acquire(directory_, FileLock::Mode::exclusive)) {
    // The temporary file of a killed editor may hold secrets that are about to be removed.
    for (const std::string& name : list_directory(directory_)) {
      if (name.starts_with('.')) {
        remove_file(directory_, name);
      }
    }
  }

  void write(const std::string& vault, const Secrets& secrets) const {
    const std::string content = encode_vault(secrets);
    if (content.size() > default_file_limit) {
      fail(ErrorCode::invalid_argument, "the vault {} is full; use another", quote(vault));
    }
    replace_file(directory_, file_of(vault), content, Durability::synced);
  }

  void remove(const std::string& vault) const {
    if (!remove_file(directory_, file_of(vault))) {
      fail_missing("vault", vault);
    }
    check(::fsync(directory_.get()), "sync the vaults");
  }

 private:
  Fd directory_;
  FileLock lock_;
};

std::vector<std::string> proxy_secrets_of(const Policy& policy) {
  std::vector<std::string> references;
  if (policy.proxy) {
    references = {policy.proxy->basic_auth, policy.proxy->client_certificate};
  }
  std::erase(references, "");
  return references;
}

}  // namespace

void Vaults::set(const std::string& vault, const std::string& name, const std::string& value,
                 const SecretScope& scope) const {
  const Editor editor(store_);
  Secrets secrets = try_read(store_, vault).value_or(Secrets{});
  const auto old = std::ranges::find(secrets, name, &Secret::name);
  if (old == secrets.end()) {
    secrets.push_back(Secret::make(name, value, scope));
  } else {
    Secret rotated = Secret::make(name, value, scope == SecretScope{} ? old->scope() : scope);
    rotated.placeholder = old->placeholder;
    *old = std::move(rotated);
  }
  editor.write(vault, secrets);
}

void Vaults::remove(const std::string& vault, const std::string& name) const {
  const Editor editor(store_);
  if (name.empty()) {
    return editor.remove(vault);
  }
  Secrets secrets = read(store_, vault);
  if (std::erase_if(secrets, [&](const Secret& secret) { return secret.name == name; }) == 0) {
    fail_missing("secret", vault + "/" + name);
  }
  secrets.empty() ? editor.remove(vault) : editor.write(vault, secrets);
}

std::vector<SecretInfo> Vaults::list() const {
  const Fd directory = try_open_file(store_, directory_name, O_RDONLY | O_DIRECTORY);
  std::vector<std::string> files =
      directory ? list_directory(directory) : std::vector<std::string>();
  std::ranges::sort(files);
  std::vector<SecretInfo> all;
  for (const std::string& file : files) {
    if (file.starts_with('.') || !file.ends_with(suffix)) {
      continue;
    }
    const std::string vault = file.substr(0, file.size() - suffix.size());
    for (const Secret& secret : try_read(store_, vault).value_or(Secrets{})) {
      all.push_back(
          {vault, secret.name, secret.is_for_proxy() ? "" : secret.placeholder, secret.scope()});
    }
  }
  return all;
}

std::map<std::string, std::string> Vaults::placeholders_for(const Policy& policy) const {
  for (const std::string& reference : proxy_secrets_of(policy)) {
    const Secrets secrets = read(store_, vault_of(reference));
    if (std::ranges::count(secrets, cut(reference, '/').after, &Secret::name) == 0) {
      fail_missing("secret", reference);
    }
  }
  std::map<std::string, std::string> variables;
  for (const std::string& vault : policy.vaults) {
    for (const Secret& secret : vault == build_vault ? Secrets{} : read(store_, vault)) {
      if (!secret.is_for_proxy() && !variables.emplace(secret.name, secret.placeholder).second) {
        fail(ErrorCode::conflict,
             "{} is in the vault {} and in an earlier one; use only one of them", secret.name,
             quote(vault));
      }
    }
  }
  return variables;
}

Fd Vaults::try_open(const std::string& vault) const {
  return vault == build_vault || vault == build_authorities
             ? try_open_file(sandbox_, vault, O_RDONLY)
             : try_open_file(store_, path_of(vault), O_RDONLY);
}

void write_build_vaults(BorrowedFd sandbox, const Secrets& logins, const std::string& authorities) {
  replace_file(sandbox, build_authorities, encode_vault({{.value = authorities}}),
               Durability::cached);
  replace_file(sandbox, build_vault, encode_vault(logins), Durability::cached);
}

void check_vault_name(std::string_view name) {
  constexpr std::size_t longest = 64;
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789_-.";
  if (name.empty() || name.size() > longest || name.find_first_of(".-") == 0 ||
      to_lower(name).find_first_not_of(letters) != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "the vault name {} must be 1 to {} letters, digits, underscores, hyphens and dots, and "
         "begin with neither of the last two",
         quote(name), longest);
  }
}

std::string vault_of(std::string_view reference) {
  const Cut parts = cut(reference, '/');
  // The text is not shown, since it may be the password itself.
  if (!parts.after || reference.find_first_of(":\n ") != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "expected VAULT/SECRET, as made by 'hutch vault set'");
  }
  check_vault_name(parts.before);
  return std::string(parts.before);
}

std::vector<std::string> vaults_named_in(const Policy& policy) {
  std::vector<std::string> names = policy.vaults;
  if (std::ranges::count(names, build_vault) > 0) {
    names.emplace_back(build_authorities);
  }
  std::ranges::transform(proxy_secrets_of(policy), std::back_inserter(names), vault_of);
  return names;
}

}  // namespace hutch::netns
