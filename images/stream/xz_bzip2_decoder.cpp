#include "base/error.hpp"
#include "images/stream/archive_input.hpp"
#include "images/stream/decompress.hpp"

namespace hutch::images {
namespace {

class XzOrBzip2Decoder final : public Source {
 public:
  explicit XzOrBzip2Decoder(Source& input) : input_(input) {
    // Anything but ARCHIVE_OK means that libarchive would run another program.
    if (::archive_read_support_filter_xz(input_.get()) != ARCHIVE_OK ||
        ::archive_read_support_filter_bzip2(input_.get()) != ARCHIVE_OK) {
      fail(ErrorCode::unsupported, "this build cannot read xz or bzip2; decompress the file first");
    }
    ::archive_read_support_format_raw(input_.get());
    archive_entry* whole_stream = nullptr;
    if (input_.open() != ARCHIVE_OK ||
        ::archive_read_next_header(input_.get(), &whole_stream) != ARCHIVE_OK) {
      fail_damaged("compressed", input_.failure());
    }
  }

  std::string_view next() override {
    const la_ssize_t count = ::archive_read_data(input_.get(), buffer_.data(), buffer_.size());
    if (count < 0) {
      fail_damaged("compressed", input_.failure());
    }
    return {buffer_.data(), static_cast<std::size_t>(count)};
  }

 private:
  ArchiveInput input_;
  std::vector<char> buffer_ = std::vector<char>(chunk_size);
};

}  // namespace

std::unique_ptr<Source> make_xz_or_bzip2_decoder(Source& input) {
  return std::make_unique<XzOrBzip2Decoder>(input);
}

}  // namespace hutch::images
