#include "images/stream/source.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/units.hpp"

namespace hutch::images {

std::string_view StreamSource::next() {
  return {buffer_.data(), read_some(stream_, buffer_)};
}

FileSource::FileSource(Fd file)
    : file_(std::move(file)), left_{.size = static_cast<std::uint64_t>(status_of(file_).st_size)} {}

std::string_view FileSource::next() {
  const auto wanted = static_cast<std::size_t>(std::min<std::uint64_t>(left_.size, chunk_size));
  if (wanted == 0) {
    return {};
  }
  buffer_.resize(std::max(wanted, buffer_.size()));
  const auto read = [&] {
    return ::pread(file_.get(), buffer_.data(), wanted, static_cast<off_t>(left_.offset));
  };
  const std::size_t count = check(retry_interrupted(read), "read");
  if (count == 0) {
    fail(ErrorCode::invalid_argument, "it is cut short; get a fresh copy");
  }
  skip(count);
  return {buffer_.data(), count};
}

std::uint64_t FileSource::skip(std::uint64_t count) noexcept {
  count = std::min(count, left_.size);
  left_ = {left_.offset + count, left_.size - count};
  return count;
}

std::string_view ObservedSource::next() {
  const std::string_view chunk = input_.next();
  if (!chunk.empty()) {
    observer_(chunk);
  }
  return chunk;
}

PeekedSource::PeekedSource(Source& input, std::size_t count) : input_(input) {
  while (start_.size() < count) {
    const std::string_view chunk = input_.next();
    if (chunk.empty()) {
      break;
    }
    start_ += chunk;
  }
}

std::string_view PeekedSource::next() {
  return std::exchange(start_given_, true) ? input_.next() : start_;
}

std::optional<char> ByteReader::peek() {
  if (pending_.empty()) {
    pending_ = input_.next();
  }
  return pending_.empty() ? std::nullopt : std::optional(pending_.front());
}

std::string_view ByteReader::take_up_to(std::uint64_t count) {
  peek();
  const std::string_view taken = pending_.substr(0, count);
  pending_.remove_prefix(taken.size());
  return taken;
}

std::string read_all(Source& source, std::size_t limit) {
  std::string content;
  for (std::string_view chunk = source.next(); !chunk.empty(); chunk = source.next()) {
    if (chunk.size() > limit - content.size()) {
      fail(ErrorCode::invalid_argument, "it is larger than the limit of {}", format_size(limit));
    }
    content += chunk;
  }
  return content;
}

void drain(Source& source) {
  while (!source.next().empty()) {
  }
}

}  // namespace hutch::images
