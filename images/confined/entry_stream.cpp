#include "images/confined/entry_stream.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"

namespace hutch::images {
namespace {

constexpr char entry_tag = 'e';
constexpr char block_tag = 'b';
constexpr char framing_tag = 'f';
/// libarchive takes a megabyte each for a name, a link and the attributes.
constexpr std::uint64_t largest_entry = 8 << 20;

void require(bool condition) {
  if (!condition) {
    fail(ErrorCode::invalid_argument, "the archive has a malformed entry");
  }
}

}  // namespace

template <class T>
void EntrySender::put(T number) const {
  write_({reinterpret_cast<const char*>(&number), sizeof number});
}

void EntrySender::put_text(std::string_view text) const {
  put<std::uint64_t>(text.size());
  write_(text);
}

void EntrySender::send(const TarEntry& entry) const {
  const Metadata& metadata = entry.metadata;
  put(entry_tag);
  put_text(entry.path);
  put_text(entry.symlink_target);
  put<char>(entry.hard_link ? 1 : 0);
  if (entry.hard_link) {
    put_text(*entry.hard_link);
  }
  put<char>(entry.content_offset ? 1 : 0);
  if (entry.content_offset) {
    put(*entry.content_offset);
  }
  put(entry.size);
  put(entry.device);
  put(metadata.mode);
  put(metadata.uid);
  put(metadata.gid);
  put(metadata.modified.tv_sec);
  put(metadata.modified.tv_nsec);
  put<std::uint64_t>(metadata.attributes.size());
  for (const auto& [name, value] : metadata.attributes) {
    put_text(name);
    put_text(value);
  }
}

void EntrySender::send(const EntryReader::Block& block) const {
  put(block_tag);
  put(block.offset);
  put_text(block.data);
}

void EntrySender::send_framing(std::string_view bytes) const {
  put(framing_tag);
  put_text(bytes);
}

std::string_view EntryReceiver::take_up_to(std::uint64_t count) {
  require(input_.peek().has_value());
  return input_.take_up_to(count);
}

template <class T>
T EntryReceiver::take() {
  T number{};
  for (std::size_t size = 0; size < sizeof number;) {
    const std::size_t missing = sizeof number - size;
    size += take_up_to(missing).copy(reinterpret_cast<char*>(&number) + size, missing);
  }
  return number;
}

std::string EntryReceiver::take_bytes() {
  const auto size = take<std::uint64_t>();
  require(size < allowance_);
  allowance_ -= size + 1;
  std::string bytes;
  while (bytes.size() < size) {
    bytes += take_up_to(size - bytes.size());
  }
  return bytes;
}

std::string EntryReceiver::take_name() {
  std::string name = take_bytes();
  require(name.find('\0') == std::string::npos);
  return name;
}

void EntryReceiver::pass_on_framing() {
  while (on_framing_ && input_.peek() == framing_tag) {
    take<char>();
    for (auto left = take<std::uint64_t>(); left > 0;) {
      const std::string_view piece = take_up_to(left);
      left -= piece.size();
      on_framing_(piece);
    }
  }
}

std::optional<TarEntry> EntryReceiver::next_entry() {
  while (next_block()) {
  }
  if (!input_.peek()) {
    return std::nullopt;
  }
  require(take<char>() == entry_tag);
  allowance_ = largest_entry;
  TarEntry entry;
  Metadata& metadata = entry.metadata;
  entry.path = take_name();
  entry.symlink_target = take_name();
  if (take<char>() != 0) {
    entry.hard_link = take_name();
  }
  if (take<char>() != 0) {
    entry.content_offset = take<std::uint64_t>();
  }
  entry.size = take<std::uint64_t>();
  entry.device = take<dev_t>();
  metadata.mode = take<mode_t>();
  metadata.uid = take<uid_t>();
  metadata.gid = take<gid_t>();
  require(std::max(metadata.uid, metadata.gid) != std::numeric_limits<uid_t>::max());
  metadata.modified.tv_sec = take<decltype(timespec::tv_sec)>();
  metadata.modified.tv_nsec = take<decltype(timespec::tv_nsec)>();
  for (auto left = take<std::uint64_t>(); left > 0; --left) {
    std::string name = take_name();
    metadata.attributes[std::move(name)] = take_bytes();
  }
  return entry;
}

std::optional<EntryReader::Block> EntryReceiver::next_block() {
  while (block_.size == 0) {
    pass_on_framing();
    if (input_.peek() != block_tag) {
      return std::nullopt;
    }
    take<char>();
    block_.offset = take<std::uint64_t>();
    block_.size = take<std::uint64_t>();
  }
  const Block piece{block_.offset, take_up_to(block_.size)};
  block_ = {block_.offset + piece.data.size(), block_.size - piece.data.size()};
  return piece;
}

}  // namespace hutch::images
