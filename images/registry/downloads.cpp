#include "images/registry/downloads.hpp"

#include <algorithm>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

namespace hutch::images {
namespace {

constexpr std::size_t parallel_downloads = 4;

}  // namespace

class Downloads::BlobReader final : public Source {
 public:
  BlobReader(Downloads& downloads, std::size_t item, Fd file)
      : downloads_(downloads), item_(item), file_(std::move(file), {}) {}

  std::string_view next() override {
    const Descriptor& blob = downloads_.blobs_[item_];
    if (file_.bytes_left() == 0 && known_size_ < blob.size) {
      const std::uint64_t arrived = downloads_.await_beyond(item_, known_size_);
      file_.extend(arrived - known_size_);
      known_size_ = arrived;
    }
    const std::string_view chunk = file_.next();
    std::string& start = downloads_.starts_[item_];
    start += chunk.substr(0, gzip_start.size() - start.size());
    if (!std::exchange(has_ended_, chunk.empty())) {
      using enum TransferEvent::Kind;
      downloads_.progress_.report({has_ended_ ? unpacked : unpacking, blob.digest.text(), "",
                                   known_size_ - file_.bytes_left(), blob.size});
    }
    return chunk;
  }

 private:
  Downloads& downloads_;
  std::size_t item_;
  FileSource file_;
  std::uint64_t known_size_ = 0;
  bool has_ended_ = false;
};

Downloads::Downloads(const Registry& registry, Progress& progress, std::vector<Item> items)
    : registry_(registry), progress_(progress), starts_(items.size()), arrived_(items.size()) {
  for (Item& item : items) {
    blobs_.push_back(std::move(item.blob));
    files_to_read_.push_back(duplicate(item.file));
    files_to_write_.push_back(std::move(item.file));
  }
  while (threads_.size() < std::min(blobs_.size(), parallel_downloads)) {
    threads_.emplace_back([this] { work(); });
  }
}

std::unique_ptr<Source> Downloads::open(std::size_t item) {
  return std::make_unique<BlobReader>(*this, item, std::move(files_to_read_[item]));
}

void Downloads::work() try {
  const Registry::Session session(registry_);
  const std::stop_callback cancel(stop_.get_token(), [&] { session.cancel(); });
  for (std::size_t item = started_++; item < blobs_.size() && !stop_.stop_requested();
       item = started_++) {
    in_context("fetching " + blobs_[item].digest.brief(), [&] { download(session, item); });
  }
} catch (const std::exception&) {
  end_with(std::current_exception());
}

void Downloads::cancel() {
  end_with(std::make_exception_ptr(Error(ErrorCode::failed, "the download was cancelled")));
}

void Downloads::end_with(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (stop_.request_stop()) {
    error_ = std::move(error);
  }
  changed_.notify_all();
}

void Downloads::download(const Registry::Session& session, std::size_t item) {
  const Descriptor& blob = blobs_[item];
  const Fd file = std::move(files_to_write_[item]);
  {
    Progress::Bar bar(progress_, blob.digest.brief() + " downloading", blob.size);
    session.fetch_blob(blob, file, [&](std::uint64_t size) {
      bar.move_to(size);
      // This comes first, so that no layer seems to be unpacked before it has been downloaded.
      using enum TransferEvent::Kind;
      progress_.report(
          {size < blob.size ? downloading : downloaded, blob.digest.text(), "", size, blob.size});
      const std::lock_guard lock(mutex_);
      arrived_[item] = size;
      changed_.notify_all();
    });
  }
  HUTCH_DEBUG("downloaded the blob {}, {} bytes", blob.digest.brief(), blob.size);
  progress_.say(fmt::format("{} downloaded, {}", blob.digest.brief(), format_size(blob.size)));
}

std::uint64_t Downloads::await_beyond(std::size_t item, std::uint64_t position) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return arrived_[item] > position || error_; });
  if (error_) {
    std::rethrow_exception(error_);
  }
  return arrived_[item];
}

}  // namespace hutch::images
