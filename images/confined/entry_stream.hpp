#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "images/stream/source.hpp"
#include "images/stream/tar_entry.hpp"

// How the entries of an archive travel from the process that parses it to the one that uses them.
// The format has fixed fields and counted strings, so that there is little to get wrong in reading.
namespace hutch::images {

class EntrySender {
 public:
  using Write = std::function<void(std::string_view)>;

  explicit EntrySender(Write write) : write_(std::move(write)) {}

  void send(const TarEntry& entry) const;
  /// Sends a part of the last entry's content.
  void send(const EntryReader::Block& block) const;
  void send_framing(std::string_view bytes) const;

 private:
  template <class T>
  void put(T number) const;
  void put_text(std::string_view text) const;

  Write write_;
};

/// The sender may be hostile. Whatever it sends, an entry has valid ids, and no NUL in its names.
class EntryReceiver final : public EntryReader {
 public:
  /// Without `on_framing`, the stream must have none.
  explicit EntryReceiver(Source& input, OnFraming on_framing = {})
      : input_(input), on_framing_(std::move(on_framing)) {}

  std::optional<TarEntry> next_entry() override;
  std::optional<Block> next_block() override;

 private:
  void pass_on_framing();
  /// Returns at least one byte.
  std::string_view take_up_to(std::uint64_t count);
  template <class T>
  T take();
  std::string take_bytes();
  std::string take_name();

  ByteReader input_;
  OnFraming on_framing_;
  /// The part of the current block that has not been read.
  Extent block_;
  /// How many more bytes the strings of the current entry may have.
  std::uint64_t allowance_ = 0;
};

}  // namespace hutch::images
