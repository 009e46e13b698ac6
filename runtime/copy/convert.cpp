#include "runtime/copy/convert.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/interrupt.hpp"
#include "base/io.hpp"
#include "base/spawn.hpp"
#include "base/units.hpp"
#include "runtime/copy/stream.hpp"

namespace hutch::copy {
namespace {

/// Calls `take` with each piece, and lastly with an empty one at the end of the file.
void read_one_file(BorrowedFd stream, const std::function<void(const Reader::Data&)>& take) {
  Reader reader(stream);
  if (reader.read().kind != Kind::file) {
    fail(ErrorCode::invalid_argument, "it is not a regular file");
  }
  Reader::Data data{};
  do {
    throw_if_interrupted();
    data = reader.read_data();
    take(data);
  } while (!data.bytes.empty());
  reader.read();
  HUTCH_DEBUG("received a file of {} bytes", data.offset);
}

void run_tar(BorrowedFd input, BorrowedFd output, BorrowedFd stream,
             std::vector<std::string> arguments) {
  auto [channel, theirs] = Channel::open_to("hutch-tar");
  arguments.insert(arguments.begin(), helper_path("hutch-tar"));
  Child helper = spawn({.argv = std::move(arguments), .fds = {input, output, {}, theirs, stream}});
  HUTCH_DEBUG("started hutch-tar");
  theirs.reset();
  channel.expect<TarDone>();
  helper.wait();
  HUTCH_DEBUG("hutch-tar converted the whole stream");
}

}  // namespace

void content_to_stream(BorrowedFd stream, std::string_view content, mode_t permissions) {
  if ((permissions & ~ALLPERMS) != 0) {
    fail(ErrorCode::invalid_argument, "0{:o} is not a file's mode", permissions);
  }
  Attributes attributes{.permissions = permissions, .size = content.size()};
  check(::clock_gettime(CLOCK_REALTIME, &attributes.modified), "read the clock");
  Writer writer(stream);
  writer.write({.kind = Kind::file, .attributes = attributes});
  for (std::size_t offset = 0; offset < content.size(); offset += chunk_size) {
    throw_if_interrupted();
    writer.write_data(offset, content.substr(offset, chunk_size));
  }
  writer.end_file(content.size());
  writer.write({Kind::end});
  HUTCH_DEBUG("sent a file of {} bytes", content.size());
}

std::string stream_to_content(BorrowedFd stream, std::size_t limit) {
  std::string content;
  read_one_file(stream, [&](const Reader::Data& data) {
    if (data.offset + data.bytes.size() > limit) {
      fail(ErrorCode::invalid_argument,
           "it is larger than the limit of {} bytes; raise that, or download it", limit);
    }
    content.resize(data.offset);  // Fills a hole.
    content += data.bytes;
  });
  return content;
}

void stream_to_pieces(
    BorrowedFd stream, std::uint64_t limit,
    const std::function<void(std::uint64_t offset, std::string_view bytes)>& take) {
  read_one_file(stream, [&](const Reader::Data& data) {
    if (data.offset + data.bytes.size() > limit) {
      fail(ErrorCode::invalid_argument, "it is larger than the limit of {}", format_size(limit));
    }
    take(data.offset, data.bytes);
  });
}

void stream_to_tar(BorrowedFd stream, BorrowedFd tar, const std::string& name) {
  run_tar({}, tar, stream, {name});
}

void tar_to_stream(BorrowedFd tar, BorrowedFd stream) {
  run_tar(tar, {}, stream, {});
}

}  // namespace hutch::copy
