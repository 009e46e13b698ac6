#include "images/stream/sparse_file.hpp"

#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace hutch::images {
namespace {

constexpr std::size_t block_size = 4096;

bool is_zeros(std::string_view block) {
  static constexpr std::array<char, block_size> zeros{};
  return block == std::string_view(zeros.data(), block.size());
}

}  // namespace

void SparseFile::append(std::string_view data) {
  // `data` starts with `unwritten` bytes that are known to need writing.
  std::size_t unwritten = 0;
  while (unwritten < data.size()) {
    const std::string_view block =
        data.substr(unwritten, block_size - (size_ + unwritten) % block_size);
    if (is_zeros(block)) {
      write(data.substr(0, unwritten));
      size_ += block.size();
      data.remove_prefix(std::exchange(unwritten, 0) + block.size());
    } else {
      unwritten += block.size();
    }
  }
  write(data);
}

void SparseFile::write(std::string_view data) {
  const auto write_some = [&] {
    return ::pwrite(file_.get(), data.data(), data.size(), static_cast<off_t>(size_));
  };
  while (!data.empty()) {
    const std::size_t count = check(retry_interrupted(write_some), "write");
    data.remove_prefix(count);
    size_ += count;
    written_to_ = size_;
  }
}

void SparseFile::finish() {
  if (written_to_ != size_) {
    check(::ftruncate(file_.get(), static_cast<off_t>(size_)), "write");
  }
}

}  // namespace hutch::images
