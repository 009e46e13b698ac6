#include "images/stream/archive_input.hpp"

#include <new>

#include "base/text.hpp"

namespace hutch::images {

ArchiveInput::ArchiveInput(Source& source)
    : source_(source), archive_(::archive_read_new(), ::archive_read_free) {
  if (!archive_) {
    throw std::bad_alloc();
  }
}

int ArchiveInput::open() {
  return ::archive_read_open2(get(), this, nullptr, read, skip, nullptr);
}

std::string ArchiveInput::failure() const {
  if (source_error_) {
    std::rethrow_exception(source_error_);
  }
  const char* reason = ::archive_error_string(get());
  return reason != nullptr ? printable(reason) : "it is malformed";
}

la_ssize_t ArchiveInput::read(archive* /*reader*/, void* self, const void** data) noexcept {
  auto& input = *static_cast<ArchiveInput*>(self);
  try {
    const std::string_view chunk = input.source_.next();
    input.source_ended_ = chunk.empty();
    *data = chunk.data();
    return static_cast<la_ssize_t>(chunk.size());
  } catch (const std::exception&) {
    input.source_error_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

la_int64_t ArchiveInput::skip(archive* /*reader*/, void* self, la_int64_t count) noexcept {
  return static_cast<la_int64_t>(static_cast<ArchiveInput*>(self)->source_.skip(count));
}

}  // namespace hutch::images
