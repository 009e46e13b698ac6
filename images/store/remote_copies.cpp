#include "images/store/remote_copies.hpp"

#include <algorithm>
#include <set>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "images/reference.hpp"

// A file has a line for each copy: "REGISTRY/REPOSITORY@DIGEST SIZE PLATFORM".
namespace hutch::images {
namespace {

constexpr std::size_t most_copies = 32;
/// So a registry that answers with ever new digests displaces no other repository's.
constexpr int most_copies_in_a_repository = 4;
constexpr std::size_t largest_list_of_copies = 64 << 10;

std::string pinned_name(const RemoteCopy& copy) {
  return fmt::format("{}/{}@{}", copy.registry, copy.repository, copy.digest.text());
}

std::optional<RemoteCopy> parse_remote_copy(std::string_view line) {
  const std::vector<std::string_view> fields = split(line, ' ');
  if (fields.size() != 3) {
    return std::nullopt;
  }
  const auto name = Reference::try_parse(fields[0]);
  const auto size = parse_integer<std::uint64_t>(fields[1]);
  if (!name || !name->digest || !size) {
    return std::nullopt;
  }
  return RemoteCopy{name->registry, name->repository, *name->digest, *size, std::string(fields[2])};
}

std::string list_with(const RemoteCopy& newest, std::vector<RemoteCopy> copies) {
  std::erase(copies, newest);
  copies.insert(copies.begin(), newest);
  std::string text;
  std::size_t count = 0;
  int in_repository = 0;
  for (const RemoteCopy& copy : copies) {
    const bool is_beside = copy.registry == newest.registry && copy.repository == newest.repository;
    if ((!is_beside || ++in_repository <= most_copies_in_a_repository) && ++count <= most_copies) {
      text += fmt::format("{} {} {}\n", pinned_name(copy), copy.size, copy.platform);
    }
  }
  return text;
}

}  // namespace

std::vector<RemoteCopy> remote_copies(const Catalog& catalog, const char* area, const Digest& key) {
  std::string text;
  try {
    text = try_read_file(catalog.fd(), path_in(area, key), largest_list_of_copies).value_or("");
  } catch (const Error& error) {
    HUTCH_DEBUG("passed over what is known of {}: {}", key.brief(), error.message());
  }
  std::vector<RemoteCopy> copies;
  for (const std::string_view line : split(text, '\n')) {
    if (auto copy = parse_remote_copy(line)) {
      copies.push_back(std::move(*copy));
    }
  }
  return copies;
}

void remember_copy(const Catalog& catalog, const char* area, const Digest& key,
                   const RemoteCopy& copy) try {
  const Fd directory = catalog.open_area(area);
  const FileLock editing = FileLock::acquire(directory, FileLock::Mode::exclusive);
  std::vector<RemoteCopy> copies = remote_copies(catalog, area, key);
  if (copies.empty() || copies.front() != copy) {
    replace_file(directory, key.hex(), list_with(copy, std::move(copies)), Durability::cached);
  }
} catch (const Error& error) {
  HUTCH_DEBUG("could not note where {} is: {}", key.brief(), error.message());
}

std::vector<std::string> repository_digests(const Catalog& catalog, const Digest& id,
                                            const std::vector<std::string>& names) {
  std::set<std::string> digests;
  for (const RemoteCopy& copy : remote_copies(catalog, area::manifests, id)) {
    const auto is_there = [&](const std::string& name) {
      const auto own = Reference::try_parse(name);
      return own && own->registry == copy.registry && own->repository == copy.repository;
    };
    if (names.empty() || std::ranges::any_of(names, is_there)) {
      digests.insert(pinned_name(copy));
    }
  }
  for (const std::string& name : names) {
    if (name.find('@') != std::string::npos) {
      digests.insert(name);
    }
  }
  return {digests.begin(), digests.end()};
}

}  // namespace hutch::images
