#include "runtime/container/copy/content.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "runtime/container/copy/stream.hpp"

namespace hutch::copy {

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
}

std::string stream_to_content(BorrowedFd stream, std::size_t limit) {
  Reader reader(stream);
  if (reader.read().kind != Kind::file) {
    fail(ErrorCode::invalid_argument, "it is not a regular file");
  }
  std::string content;
  Reader::Data data{};
  do {
    throw_if_interrupted();
    data = reader.read_data();
    if (data.offset + data.bytes.size() > limit) {
      fail(ErrorCode::invalid_argument,
           "it is larger than the limit of {} bytes; raise that, or download it", limit);
    }
    content.resize(data.offset);  // Fills a hole.
    content += data.bytes;
  } while (!data.bytes.empty());
  reader.read();
  return content;
}

}  // namespace hutch::copy
