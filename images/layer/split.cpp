#include "images/layer/split.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <span>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "images/layer/metadata.hpp"
#include "images/layer/stack.hpp"
#include "images/limits.hpp"

namespace hutch::images {
namespace {

enum class SplitTag : char { bytes = 'b', file = 'f', content = 'c' };

/// Returns a tag and its numbers, each in LEB128.
std::string split_record(SplitTag tag, std::initializer_list<std::uint64_t> numbers) {
  std::string record(1, static_cast<char>(tag));
  for (std::uint64_t number : numbers) {
    for (; number >= 0x80; number >>= 7) {
      record += static_cast<char>(number | 0x80);
    }
    record += static_cast<char>(number);
  }
  return record;
}

void require_valid_split(bool condition) {
  if (!condition) {
    fail(ErrorCode::failed, "its split is malformed");
  }
}

/// Reads the records of a split that may be hostile.
class SplitReader {
 public:
  /// One of these is set. The bytes are valid until the next call.
  struct Piece {
    std::string_view bytes;
    std::optional<SplitFile> file;
    Extent content;
  };

  explicit SplitReader(Source& split) : input_(split) {}

  std::optional<Piece> next() {
    if (bytes_left_ == 0) {
      if (!input_.peek()) {
        return std::nullopt;
      }
      const auto tag = static_cast<SplitTag>(take(1).front());
      if (tag == SplitTag::file) {
        return Piece{.file = take_file()};
      }
      if (tag == SplitTag::content) {
        return Piece{.content = take_extent()};
      }
      bytes_left_ = take_number();
      require_valid_split(tag == SplitTag::bytes && bytes_left_ > 0);
    }
    const std::string_view bytes = take(bytes_left_);
    bytes_left_ -= bytes.size();
    return Piece{.bytes = bytes};
  }

 private:
  std::string_view take(std::uint64_t most) {
    const std::string_view taken = input_.take_up_to(most);
    require_valid_split(!taken.empty());
    return taken;
  }

  std::uint64_t take_number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      require_valid_split(shift < 64);
      const auto byte = static_cast<unsigned char>(take(1).front());
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) {
        return number;
      }
    }
  }

  SplitFile take_file() {
    SplitFile file{.inode = take_number()};
    const std::uint64_t size = take_number();
    require_valid_split(size <= (limits::path_depth + 1) * (NAME_MAX + 1));
    while (file.path.size() < size) {
      file.path += take(size - file.path.size());
    }
    return file;
  }

  Extent take_extent() {
    const Extent extent{take_number(), take_number()};
    require_valid_split(extent.size > 0 &&
                        std::max(extent.offset, extent.size) <= limits::layer_size);
    return extent;
  }

  ByteReader input_;
  std::uint64_t bytes_left_ = 0;
};

/// A path that went through a link may be one name deeper than `parse_path` allows.
Path parse_split_path(std::string_view text) {
  Path path;
  for (const std::string_view name : split(text, '/')) {
    path.emplace_back(name);
  }
  return path;
}

class JoinedTar final : public Source {
 public:
  JoinedTar(Source& split, BorrowedFd layer) : split_(split), files_(layer) {}

  std::string_view next() override {
    std::span<char> room = buffer_;
    while (!room.empty()) {
      if (!bytes_.empty()) {
        const std::size_t count = bytes_.copy(room.data(), room.size());
        bytes_.remove_prefix(count);
        room = room.subspan(count);
      } else if (content_.size > 0) {
        room = room.subspan(read_content(room));
      } else if (!advance()) {
        break;
      }
    }
    return {buffer_.data(), buffer_.size() - room.size()};
  }

 private:
  bool advance() {
    std::optional<SplitReader::Piece> piece = split_.next();
    if (!piece) {
      return false;
    }
    bytes_ = piece->bytes;
    content_ = piece->content;
    if (piece->file) {
      path_ = std::move(piece->file->path);
      file_ = files_.try_open(parse_split_path(path_));
      if (!file_) {
        fail(ErrorCode::failed, "its file {} is missing", quote(path_));
      }
    }
    return true;
  }

  std::size_t read_content(std::span<char> room) {
    require_valid_split(static_cast<bool>(file_));
    const ssize_t result = retry_interrupted([&] {
      return ::pread(file_.get(), room.data(), std::min<std::uint64_t>(room.size(), content_.size),
                     static_cast<off_t>(content_.offset));
    });
    if (result < 0) {
      fail_errno("read {}", quote(path_));
    }
    if (result == 0) {
      fail(ErrorCode::failed, "its file {} is cut short", quote(path_));
    }
    const auto count = static_cast<std::size_t>(result);
    content_ = {content_.offset + count, content_.size - count};
    return count;
  }

  SplitReader split_;
  LayerFiles files_;
  std::string path_;
  Fd file_;
  /// What is left of the current piece.
  std::string_view bytes_;
  Extent content_;
  std::vector<char> buffer_ = std::vector<char>(chunk_size);
};

}  // namespace

void SplitWriter::add_bytes(std::string_view bytes) {
  if (!bytes.empty()) {
    write_content();
    write_(split_record(SplitTag::bytes, {bytes.size()}));
    write_(bytes);
  }
}

void SplitWriter::select(SplitFile file) {
  write_content();
  file_ = std::move(file);
}

void SplitWriter::add_content(Extent part) {
  if (part.offset != content_.offset + content_.size) {
    write_content();
    content_.offset = part.offset;
  }
  content_.size += part.size;
}

void SplitWriter::write_content() {
  const Extent content = std::exchange(content_, {});
  if (content.size == 0) {
    return;
  }
  if (const std::optional<SplitFile> file = std::exchange(file_, std::nullopt)) {
    write_(split_record(SplitTag::file, {file->inode, file->path.size()}) + file->path);
  }
  write_(split_record(SplitTag::content, {content.offset, content.size}));
}

std::unique_ptr<Source> join_tar(Source& split, BorrowedFd layer) {
  return std::make_unique<JoinedTar>(split, layer);
}

Fd LayerFiles::try_open(const Path& path) {
  // The kernel would end a name at a NUL, and so take "..\0x" for "..".
  const auto is_name = [](const std::string& name) {
    return !name.empty() && name.size() <= NAME_MAX && name != ".." &&
           name.find('\0') == std::string::npos;
  };
  if (path.empty() || !std::ranges::all_of(path, is_name)) {
    return {};
  }
  if (Path parent = parent_of(path); !parent_ || parent != parent_path_) {
    parent_path_ = std::move(parent);
    parent_ = try_open_below(layer_, parent_path_);
    if (!parent_ && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) {
      fail_errno("open the directory of {}", quote(path_text(path)));
    }
  }
  const auto status = parent_ ? try_status_of(parent_, path.back()) : std::nullopt;
  return status && S_ISREG(status->st_mode) ? open_unchanged(parent_, path.back()) : Fd();
}

ReplacedFiles::ReplacedFiles(BorrowedFd layer)
    : layer_(layer),
      name_(".wh..wh." + random_hex(32)),
      directory_(ensure_directory(layer, name_, 0700)) {}

bool ReplacedFiles::empty() const {
  return list_directory(directory_).empty();
}

void ReplacedFiles::embed(Source& split, SplitWriter& result) const {
  SplitReader reader(split);
  LayerFiles files(directory_);
  Fd replaced;
  while (std::optional<SplitReader::Piece> piece = reader.next()) {
    if (piece->file) {
      replaced = files.try_open({std::to_string(piece->file->inode)});
      result.select(std::move(*piece->file));
    } else if (piece->content.size == 0) {
      result.add_bytes(piece->bytes);
    } else if (!replaced) {
      result.add_content(piece->content);
    } else {
      FileSource part(duplicate(replaced), piece->content);
      for (std::string_view chunk = part.next(); !chunk.empty(); chunk = part.next()) {
        result.add_bytes(chunk);
      }
    }
  }
}

void ReplacedFiles::remove() const {
  const timespec modified = status_of(layer_).st_mtim;
  remove_tree(layer_, name_);
  set_time(layer_, modified);
}

}  // namespace hutch::images
