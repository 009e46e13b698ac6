#include "images/layer/split_archive.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "images/confined/compressor.hpp"
#include "images/confined/entry_stream.hpp"
#include "images/confined/parser.hpp"
#include "images/layer/split.hpp"

namespace hutch::images {
namespace {

/// Compares the entries of a tar with the files that were unpacked from it. The parser that they
/// come from may be hostile.
class ComparingSplitter {
 public:
  ComparingSplitter(const LayerStack& stack, std::uint64_t size, SplitWriter& split)
      : stack_(stack), files_(stack.top()), bytes_left_(size), split_(split) {}

  void run(Source& parsed) {
    EntryReceiver entries(parsed, [&](std::string_view bytes) {
      count(bytes);
      split_.add_bytes(bytes);
    });
    while (const auto entry = entries.next_entry()) {
      const Fd file = entry->size > 0 ? select_file(entry->path) : Fd();
      while (const auto block = entries.next_block()) {
        count(block->data);
        if (file && file_has(file, *block)) {
          split_.add_content({block->offset, block->data.size()});
        } else {
          split_.add_bytes(block->data);
        }
      }
    }
  }

 private:
  Fd select_file(const std::string& name) {
    Path path = parse_path(name);
    Fd file = files_.try_open(path);
    if (!file && !path.empty()) {
      try {
        path = stack_.resolve(parent_of(path), LayerStack::Follow::all_links) / path.back();
      } catch (const Error&) {
        return {};  // Later entries have made a loop of the links among its parents.
      }
      file = files_.try_open(path);
    }
    split_.select({path_text(path)});
    return file;
  }

  static bool file_has(BorrowedFd file, const EntryReader::Block& block) {
    const std::uint64_t size = status_of(file).st_size;
    return block.offset <= size && block.data.size() <= size - block.offset &&
           FileSource(duplicate(file), {block.offset, block.data.size()}).next() == block.data;
  }

  void count(std::string_view bytes) {
    if (bytes.size() > bytes_left_) {
      fail(ErrorCode::failed, "the tar's parser has sent more than the tar");
    }
    bytes_left_ -= bytes.size();
  }

  const LayerStack& stack_;
  LayerFiles files_;
  std::uint64_t bytes_left_;
  SplitWriter& split_;
};

}  // namespace

void split_unpacked_layer(const Launcher& launcher, Source& tar, std::uint64_t size,
                          const LayerStack& stack, BorrowedFd split) {
  parse_confined(launcher, tar, {.sends_framing = true}, [&](Source& parsed) {
    write_split(launcher, split,
                [&](SplitWriter& writer) { ComparingSplitter(stack, size, writer).run(parsed); });
  });
}

}  // namespace hutch::images
