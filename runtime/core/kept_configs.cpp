#include "runtime/core/kept_configs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "images/digest.hpp"

namespace hutch::kept_configs {
namespace {

constexpr const char* directory_name = "configs";
constexpr const char* salt_name = "salt";
constexpr std::size_t key_length = 64;

bool is_key(std::string_view name) {
  return name.size() == key_length && is_lower_hex(name);
}

/// It is the text of a link, since a link appears whole, and only one of several makers succeeds.
std::string salt_of(BorrowedFd directory) {
  if (::symlinkat(random_hex(key_length).c_str(), directory.get(), salt_name) != 0 &&
      errno != EEXIST) {
    fail_errno("create {}/{} in the store", directory_name, salt_name);
  }
  return read_link(directory, salt_name);
}

}  // namespace

std::string keep(BorrowedFd home, std::string_view text) {
  if (text.size() > default_file_limit) {
    fail(ErrorCode::invalid_argument, "a config of more than {} bytes cannot be kept",
         default_file_limit);
  }
  const Fd directory = ensure_directory(home, directory_name, 0700);
  // Without the salt, the key would confirm a guess of a password in the text.
  std::string key = images::Digest::of(salt_of(directory).append(text)).hex();
  if (try_read_file(directory, key) != text) {
    replace_file(directory, key, text, Durability::synced);
  }
  return key;
}

std::string read(BorrowedFd home, const std::string& key) {
  auto text =
      is_key(key) ? try_read_file(home, fmt::format("{}/{}", directory_name, key)) : std::nullopt;
  if (!text) {
    fail(ErrorCode::not_found, "the store keeps no config {}; it may have been pruned", quote(key));
  }
  return std::move(*text);
}

void remove_all(const StoreDirectory& store) {
  if (const Fd directory = try_open_file(store.fd(), directory_name, O_RDONLY | O_DIRECTORY)) {
    for (const std::string& name : list_directory(directory)) {
      if (is_key(name)) {
        remove_file(directory, name);
      }
    }
  }
}

}  // namespace hutch::kept_configs
