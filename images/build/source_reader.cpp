#include "images/build/source_reader.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "images/build/digest_index.hpp"
#include "images/layer/ingest.hpp"
#include "images/layer/metadata.hpp"

namespace hutch::images {
namespace {

void hash_number(Hasher& hasher, std::uint64_t number) {
  hasher.add({reinterpret_cast<const char*>(&number), sizeof number});
}

void hash_text(Hasher& hasher, std::string_view text) {
  hash_number(hasher, text.size());
  hasher.add(text);
}

/// A context's other attributes tell of the host, and Docker puts none of them in a layer.
std::string read_capabilities(BorrowedFd file) {
  std::array<char, 64> value;
  const ssize_t size = ::fgetxattr(file.get(), "security.capability", value.data(), value.size());
  return {value.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

class SourceReader {
 public:
  SourceReader(DigestIndex index, bool is_context, const UseEntry& use)
      : index_(std::move(index)), is_context_(is_context), use_(use) {}

  void add(const SourceEntry& entry) {
    index_.add(entry);
    Metadata metadata = metadata_of(entry);
    description_.clear();
    describe_entry(entry, description_);
    hasher_.add(description_);
    hash_number(hasher_, std::uint64_t{metadata.uid} << 32 | metadata.gid);
    hash_number(hasher_, metadata.attributes.size());
    for (const auto& [name, value] : metadata.attributes) {
      hash_text(hasher_, name);
      hash_text(hasher_, value);
    }
    if (entry.has_content()) {
      hasher_.add(content_of(entry, metadata).hex());
    } else if (use_) {
      use_(entry, metadata, nullptr);
    }
  }

  Digest finish() {
    Digest digest = hasher_.finish();
    index_.save(digest);
    return digest;
  }

 private:
  [[nodiscard]] Metadata metadata_of(const SourceEntry& entry) const {
    const struct stat& status = entry.status();
    // The root of a stage without layers is in no directory. A layer has only whole seconds.
    return is_context_ || !entry.node.found.parent
               ? Metadata{.mode = status.st_mode, .modified = {status.st_mtim.tv_sec}}
               : read_metadata(entry.node.found.parent, entry.node.name, status);
  }

  Digest content_of(const SourceEntry& entry, Metadata& metadata) {
    if (std::optional<Digest> known = use_ ? std::nullopt : index_.find_content()) {
      index_.set_content(*known, entry.status());
      return std::move(*known);
    }
    struct stat status {};
    Fd opened = open_regular_file(entry.node, status);
    const std::string capabilities = is_context_ ? read_capabilities(opened) : "";
    if (!capabilities.empty()) {
      metadata.attributes["security.capability"] = capabilities;
    }
    SourceFile file(std::move(opened), status, buffer_);
    use_ ? use_(entry, metadata, &file) : file.read_into(nullptr);
    // The index then stands for the attribute too, whose change also shows in the file's status.
    Digest digest =
        capabilities.empty() ? file.finish() : Digest::of(file.finish().hex() + capabilities);
    index_.set_content(digest, status);
    return digest;
  }

  DigestIndex index_;
  bool is_context_;
  const UseEntry& use_;
  Hasher hasher_;
  std::string description_;
  std::vector<char> buffer_ = std::vector<char>(chunk_size);
};

}  // namespace

SourceFile::SourceFile(Fd file, const struct stat& status, std::span<char> buffer)
    : file_(std::move(file)),
      size_(status.st_size),
      may_have_holes_(size_ > buffer.size() && status.st_blocks * S_BLKSIZE < status.st_size),
      buffer_(buffer) {
  require_allowed_layer_size(size_);
}

std::string_view SourceFile::next() {
  return read_up_to(size_);
}

std::string_view SourceFile::read_up_to(std::uint64_t end) {
  if (position_ >= end) {
    return {};
  }
  const auto read = [&] {
    return ::pread(file_.get(), buffer_.data(),
                   std::min<std::uint64_t>(end - position_, buffer_.size()),
                   static_cast<off_t>(position_));
  };
  const std::string_view chunk(buffer_.data(), check(retry_interrupted(read), "read it"));
  if (chunk.empty()) {
    size_ = position_;  // Someone has cut it short.
  }
  constexpr std::size_t page = 4096;
  for (std::string_view rest = chunk; !rest.empty();) {
    const std::string_view block = rest.substr(0, page - position_ % page);
    // Each byte equals the next, and the first is 0, only if all are.
    if (block.front() != 0 || block.substr(1) != block.substr(0, block.size() - 1)) {
      hash_number(*hasher_, position_);
      hash_text(*hasher_, block);
    }
    position_ += block.size();
    rest.remove_prefix(block.size());
  }
  return chunk;
}

void SourceFile::read_into(SparseFile* copy) {
  const auto move_to = [&](std::uint64_t offset) {
    position_ = std::min(offset, size_);
    if (copy != nullptr) {
      copy->extend_to(position_);
    }
  };
  for (const Extent& extent : may_have_holes_ ? data_extents(file_, size_, buffer_.size())
                                              : std::vector{Extent{0, size_}}) {
    move_to(extent.offset);
    const std::uint64_t end = std::min(extent.offset + extent.size, size_);
    for (std::string_view chunk = read_up_to(end); !chunk.empty(); chunk = read_up_to(end)) {
      if (copy != nullptr) {
        copy->append(chunk);
      }
    }
  }
  move_to(size_);
}

void SourceFile::rewind() {
  position_ = 0;
  hasher_.emplace();
}

Digest SourceFile::finish() {
  hash_number(*hasher_, position_);
  return hasher_->finish();
}

Digest read_source(const Catalog& catalog, const SourceTree& tree, const Origin& origin,
                   const CopySource& source, const UseEntry& use) {
  SourceReader reader(DigestIndex(catalog, origin, source), tree.is_context(), use);
  walk_source(tree, source, [&](const SourceEntry& entry) { reader.add(entry); });
  return reader.finish();
}

}  // namespace hutch::images
