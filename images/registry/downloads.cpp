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
    if (file_.bytes_left() == 0 && known_size_ < downloads_.blobs_[item_].size) {
      const std::uint64_t arrived = downloads_.await_beyond(item_, known_size_);
      file_.extend(arrived - known_size_);
      known_size_ = arrived;
    }
    return file_.next();
  }

 private:
  Downloads& downloads_;
  std::size_t item_;
  FileSource file_;
  std::uint64_t known_size_ = 0;
};

Downloads::Downloads(const Registry& registry, Progress& progress, std::vector<Item> items)
    : registry_(registry), progress_(progress), arrived_(items.size()) {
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
  const std::lock_guard lock(mutex_);
  if (stop_.request_stop()) {
    error_ = std::current_exception();
  }
  changed_.notify_all();
}

void Downloads::download(const Registry::Session& session, std::size_t item) {
  const Descriptor& blob = blobs_[item];
  const Fd file = std::move(files_to_write_[item]);
  {
    Progress::Bar bar(progress_, blob.digest.brief() + " downloading", blob.size);
    session.fetch_blob(blob, file, [&](std::uint64_t count) {
      bar.advance(count);
      const std::lock_guard lock(mutex_);
      arrived_[item] += count;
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
