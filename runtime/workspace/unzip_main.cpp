#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <memory>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "base/root.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/workspace/resources.hpp"

// Unpacks a skill or plugin. It is a program of its own so that `hutch` need not link libarchive.
namespace hutch::workspace {
namespace {

constexpr std::uint64_t most_bytes = 512 << 20;
constexpr int most_entries = 20'000;
constexpr std::size_t most_levels = 64;

class Unzipper {
 public:
  void unpack() {
    require(::archive_read_support_format_zip_seekable(zip_.get()));
    require(::archive_read_open_fd(zip_.get(), STDIN_FILENO, buffer_.size()));
    archive_entry* entry = nullptr;
    for (int count = 1, result = 0;
         (result = ::archive_read_next_header(zip_.get(), &entry)) != ARCHIVE_EOF; ++count) {
      require(result);
      if (count > most_entries) {
        fail(ErrorCode::invalid_argument, "the zip has more than {} entries", most_entries);
      }
      const char* path = ::archive_entry_pathname(entry);
      require(path != nullptr ? ARCHIVE_OK : ARCHIVE_FAILED);
      // macOS adds this folder to each zip that it makes.
      if (!std::string_view(path).starts_with("__MACOSX/")) {
        in_context(fmt::format("the zip's entry {}", quote(path)), [&] { add(entry, path); });
      }
    }
  }

 private:
  void require(la_ssize_t result) const {
    if (result < 0) {
      const char* reason = ::archive_error_string(zip_.get());
      fail(ErrorCode::invalid_argument, "it cannot be read as a zip: {}",
           printable(trim(reason != nullptr ? reason : "it is cut short")));
    }
  }

  void add(archive_entry* entry, const std::string& path) {
    const std::vector<std::string_view> names = split(path, '/');
    if (path.starts_with('/') || std::ranges::count(names, "..") > 0) {
      fail(ErrorCode::invalid_argument, "it leads out of the zip's folder");
    }
    if (names.size() > most_levels) {
      fail(ErrorCode::invalid_argument, "it is nested more than {} deep", most_levels);
    }
    const mode_t type = ::archive_entry_filetype(entry);
    if (type == S_IFDIR) {
      root_.ensure_directory(path);
    } else if (type == S_IFREG) {
      root_.ensure_directory(split_path(path).parent);
      const mode_t mode = (::archive_entry_perm(entry) & 0111) != 0 ? 0755 : 0644;
      write_content(root_.open(path, O_WRONLY | O_CREAT | O_EXCL, mode));
    } else {
      fail(ErrorCode::invalid_argument, "it is a link or a special file");
    }
  }

  void write_content(BorrowedFd file) {
    while (const la_ssize_t size =
               ::archive_read_data(zip_.get(), buffer_.data(), buffer_.size())) {
      require(size);
      bytes_ += size;
      if (bytes_ > most_bytes) {
        fail(ErrorCode::invalid_argument, "the zip unpacks to more than {}",
             format_size(most_bytes));
      }
      write_all(file, std::string_view(buffer_).substr(0, size));
    }
  }

  std::unique_ptr<archive, int (*)(archive*)> zip_{::archive_read_new(), ::archive_read_free};
  Root root_{duplicate(unzip_directory)};
  std::string buffer_ = std::string(64 << 10, '\0');
  std::uint64_t bytes_ = 0;
};

}  // namespace
}  // namespace hutch::workspace

int main() {
  using namespace hutch;
  const Channel caller(Fd(helper_channel_fd), "the caller");
  try {
    // In the C locale, libarchive drops the names that a zip marks as UTF-8.
    (void)std::setlocale(LC_CTYPE, "C.UTF-8");
    ::umask(022);
    check(::fchmod(workspace::unzip_directory.get(), 0755), "set a directory's mode");
    workspace::Unzipper().unpack();
    caller.send(workspace::Unzipped{});
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    caller.send_error(current_error());
    return EXIT_FAILURE;
  }
}
