#include "images/layer/kept_tar.hpp"

#include <cerrno>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "images/catalog.hpp"
#include "images/confined/decompressor.hpp"
#include "images/layer/split.hpp"
#include "images/stream/hasher.hpp"

namespace hutch::images {
namespace {

/// Another copy of the layer would mend these, unlike a lack of memory or descriptors.
bool is_fault_of_layer(const Error& error) {
  const int number = error.error_number();
  return number == 0 || number == EIO || number == EUCLEAN || number == EBADMSG || number == EACCES;
}

class VerifiedTar final : public Source {
 public:
  VerifiedTar(const Launcher& launcher, KeptTar kept, Digest diff_id, std::uint64_t limit)
      : diff_id_(std::move(diff_id)),
        bytes_left_(limit),
        on_damage_(std::move(kept.on_damage)),
        layer_(std::move(kept.layer)),
        file_(std::move(kept.file)),
        decompressed_(launcher, file_),
        joined_(layer_ ? join_tar(decompressed_, layer_) : nullptr) {}

  // It reads one chunk ahead, so that it knows which is the last.
  std::string_view next() override {
    try {
      if (!std::exchange(started_, true)) {
        read_ahead();
      }
      given_.swap(ahead_);
      ahead_.clear();
      if (!given_.empty()) {
        read_ahead();
      }
      return given_;
    } catch (const Error& error) {
      if (!is_fault_of_layer(error)) {
        throw with_context(fmt::format("the layer {} in the store", diff_id_.brief()), error);
      }
      if (on_damage_) {
        on_damage_();
      }
      fail(ErrorCode::failed,
           "the layer {} is damaged in the store ({}); pull or load the image again, or build it "
           "with --no-cache",
           diff_id_.brief(), error.message());
    }
  }

 private:
  void read_ahead() {
    // This makes a copy, which the decoder cannot change once it is hashed.
    ahead_ = joined_ ? joined_->next() : decompressed_.next();
    if (ahead_.size() > bytes_left_) {
      fail(ErrorCode::failed, "its tar is too long");
    }
    bytes_left_ -= ahead_.size();
    hasher_.add(ahead_);
    if (ahead_.empty() && hasher_.finish() != diff_id_) {
      fail(ErrorCode::failed, "its files do not match its digest");
    }
  }

  Digest diff_id_;
  std::uint64_t bytes_left_;
  std::function<void()> on_damage_;
  Fd layer_;
  FileSource file_;
  ConfinedDecompressor decompressed_;
  std::unique_ptr<Source> joined_;
  Hasher hasher_;
  std::string given_;
  std::string ahead_;
  bool started_ = false;
};

}  // namespace

std::optional<KeptTar> KeptTar::find(BorrowedFd images, const Digest& chain_id,
                                     const Digest& diff_id) {
  // A conversion adds the split and then deletes the archive, so in this order we cannot miss both.
  Fd archive = try_open_file(images, path_in(area::archives, diff_id), O_RDONLY);
  KeptTar split{try_open_file(images, path_in(area::splits, chain_id), O_RDONLY),
                try_open_file(images, path_in(area::layers, chain_id), O_RDONLY | O_DIRECTORY)};
  if (split.file && split.layer) {
    return split;
  }
  return archive ? std::optional(KeptTar{std::move(archive)}) : std::nullopt;
}

std::unique_ptr<Source> read_kept_tar(const Launcher& launcher, KeptTar kept, const Digest& diff_id,
                                      std::uint64_t limit) {
  return std::make_unique<VerifiedTar>(launcher, std::move(kept), diff_id, limit);
}

}  // namespace hutch::images
