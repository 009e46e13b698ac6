#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <memory>

#include "base/channel.hpp"
#include "base/confinement.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/io.hpp"
#include "base/own_namespace.hpp"
#include "base/path.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/confined/entry_stream.hpp"
#include "images/confined/ring.hpp"
#include "runtime/workspace/resources.hpp"

// Unpacks a skill or plugin. It is a program of its own so that `hutch` need not link libarchive.
// One confined process parses the zip, and another checks its entries and writes them.
namespace hutch::workspace {
namespace {

constexpr std::uint64_t max_bytes = 512 << 20;
constexpr int max_entries = 20'000;
constexpr std::size_t max_levels = 64;

/// A zip is read from its end, so all of it is mapped. It stays mapped until the process ends.
std::string_view map_file(BorrowedFd file) {
  const auto size = static_cast<std::size_t>(status_of(file).st_size);
  void* start =
      ::mmap(nullptr, std::max<std::size_t>(size, 1), PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) {
    fail_errno("read it");
  }
  return {static_cast<const char*>(start), size};
}

void send_entries(std::string_view bytes, const images::EntrySender& sender) {
  const std::unique_ptr<archive, int (*)(archive*)> zip(::archive_read_new(), ::archive_read_free);
  const auto require = [&](la_ssize_t result) {
    if (result < 0) {
      const char* reason = ::archive_error_string(zip.get());
      fail(ErrorCode::invalid_argument, "it cannot be read as a zip: {}",
           trim(reason != nullptr ? reason : "it is cut short"));
    }
  };
  require(::archive_read_support_format_zip_seekable(zip.get()));
  require(::archive_read_open_memory(zip.get(), bytes.data(), bytes.size()));
  std::string buffer(64 << 10, '\0');
  archive_entry* entry = nullptr;
  for (int result = 0; (result = ::archive_read_next_header(zip.get(), &entry)) != ARCHIVE_EOF;) {
    require(result);
    const char* path = ::archive_entry_pathname(entry);
    require(path != nullptr ? ARCHIVE_OK : ARCHIVE_FAILED);
    sender.send({.path = path, .metadata = {.mode = ::archive_entry_mode(entry)}});
    std::uint64_t offset = 0;
    while (const la_ssize_t size = ::archive_read_data(zip.get(), buffer.data(), buffer.size())) {
      in_context(fmt::format("the zip's entry {}", quote(path)), [&] { require(size); });
      sender.send({offset, std::string_view(buffer).substr(0, size)});
      offset += size;
    }
  }
}

[[noreturn]] void parse(images::RingEnd end) noexcept {
  ::prctl(PR_SET_NAME, "hutch-parse");
  images::RingWriter output(std::move(end));
  output.fill([&] {
    // In the C locale, libarchive drops the names that a zip marks as UTF-8.
    (void)std::setlocale(LC_CTYPE, "C.UTF-8");
    const std::string_view zip = map_file(standard_input);
    confine_parser({output.fd()});
    send_entries(zip, images::EntrySender([&](std::string_view bytes) { output.write(bytes); }));
  });
  ::_exit(EXIT_SUCCESS);
}

/// Returns the file to fill, unless the entry is a directory.
Fd create(const images::TarEntry& entry) {
  const std::string& path = entry.path;
  const std::vector<std::string_view> names = split(path, '/');
  if (path.starts_with('/') || std::ranges::count(names, "..") > 0) {
    fail(ErrorCode::invalid_argument, "it leads out of the zip's folder");
  }
  if (names.size() > max_levels) {
    fail(ErrorCode::invalid_argument, "it is nested more than {} deep", max_levels);
  }
  const mode_t mode = entry.metadata.mode;
  if (!S_ISDIR(mode) && !S_ISREG(mode)) {
    fail(ErrorCode::invalid_argument, "it is a link or a special file");
  }
  ensure_directory(current_directory, S_ISDIR(mode) ? path : split_path(path).parent, 0755);
  return S_ISDIR(mode) ? Fd()
                       : open_file(current_directory, path, O_WRONLY | O_CREAT | O_EXCL,
                                   (mode & 0111) != 0 ? 0755 : 0644);
}

void write_entries(images::EntryReader& entries) {
  int count = 0;
  std::uint64_t bytes = 0;
  while (const auto entry = entries.next_entry()) {
    if (++count > max_entries) {
      fail(ErrorCode::invalid_argument, "the zip has more than {} entries", max_entries);
    }
    // macOS adds this folder to each zip that it makes.
    const Fd file = entry->path.starts_with("__MACOSX/")
                        ? Fd()
                        : in_context(fmt::format("the zip's entry {}", quote(entry->path)),
                                     [&] { return create(*entry); });
    while (const auto block = entries.next_block()) {
      bytes += block->data.size();
      if (bytes > max_bytes) {
        fail(ErrorCode::invalid_argument, "the zip unpacks to more than {}",
             format_size(max_bytes));
      }
      if (file) {
        write_all(file, block->data);
      }
    }
  }
}

void unzip(const Channel& caller) {
  ::umask(022);
  check(::fchmod(unzip_directory.get(), 0755), "set a directory's mode");
  if (::geteuid() != 0) {
    enter_own_user_namespace();  // This grants the right to call chroot(2).
  }
  images::Ring ring = images::make_ring();
  const Child parser(check(::fork(), "start the zip's parser"));
  if (parser.pid() == 0) {
    parse(std::move(ring.write));
  }
  ring.write = {};
  // A confined process cannot send a signal, so the parser ends when this ring is closed.
  images::RingReader input(std::move(ring.read), "the zip's parser");
  confine_writer(duplicate(unzip_directory), FileCapabilities::none, {caller.fd(), input.fd()});
  images::EntryReceiver entries(input);
  write_entries(entries);
}

}  // namespace
}  // namespace hutch::workspace

int main() {
  using namespace hutch;
  return run_helper("the caller", [](const Channel& caller) {
    workspace::unzip(caller);
    caller.send(workspace::Unzipped{});
  });
}
