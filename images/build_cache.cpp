#include "images/build_cache.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interruptible_lock.hpp"
#include "base/text.hpp"

namespace hutch::images {
namespace {

/// A step's file has this word, the time and the diff ids, and ends with a newline.
constexpr std::string_view cached_step_mark = "layers";

Fd open_turn(const Catalog& catalog, const Digest& work) {
  return ensure_directory(catalog.open_area(area::locks), work.hex(), 0700);
}

}  // namespace

std::optional<CachedStep> read_cached_step(const Catalog& catalog, const Digest& key) {
  const std::string text = try_read_file(catalog.fd(), path_in(area::steps, key)).value_or("");
  const std::vector<std::string_view> words = split(trim(text), ' ');
  if (!text.ends_with('\n') || words.size() < 2 || words[0] != cached_step_mark) {
    return std::nullopt;
  }
  const auto created = parse_integer<std::int64_t>(words[1]);
  CachedStep step{.created = created.value_or(0)};
  for (const std::string_view word : std::span(words).subspan(2)) {
    auto diff_id = Digest::try_from_hex(word);
    if (!diff_id) {
      return std::nullopt;
    }
    step.layers.push_back(std::move(*diff_id));
  }
  return created ? std::optional(std::move(step)) : std::nullopt;
}

void write_cached_step(const Catalog& catalog, const Digest& key, const CachedStep& step) {
  std::string text = fmt::format("{} {}", cached_step_mark, step.created);
  for (const Digest& diff_id : step.layers) {
    text += " " + diff_id.hex();
  }
  replace_file(catalog.open_area(area::steps), key.hex(), text + "\n", Durability::cached);
}

FileLock take_turn(const Catalog& catalog, const Digest& work) {
  return acquire_interruptibly(open_turn(catalog, work));
}

std::optional<FileLock> try_take_turn(const Catalog& catalog, const Digest& work) {
  return FileLock::try_acquire(open_turn(catalog, work), FileLock::Mode::exclusive);
}

}  // namespace hutch::images
