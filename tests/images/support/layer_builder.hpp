#pragma once

#include <string>
#include <utility>
#include <vector>

#include "images/layer/unpack.hpp"
#include "images/stream/source.hpp"
#include "images/stream/tar_entry.hpp"

namespace hutch::test {

/// Makes a tar of exactly the entries it is given, in their order.
class Layer {
 public:
  Layer& directory(const std::string& path, mode_t mode = 0755);
  Layer& file(const std::string& path, std::string content = {}, mode_t mode = 0644);
  Layer& symlink(const std::string& path, const std::string& target);
  Layer& hard_link(const std::string& path, const std::string& target);
  /// `mode` includes the type.
  Layer& node(const std::string& path, mode_t mode, dev_t device = 0);

  /// These apply to the last entry.
  Layer& owner(uid_t uid, gid_t gid);
  Layer& attribute(const std::string& name, const std::string& value);
  Layer& modified(timespec time);

  [[nodiscard]] std::string tar() const;

 private:
  images::TarEntry& add(const std::string& path, mode_t mode, std::string content = {});

  std::vector<std::pair<images::TarEntry, std::string>> entries_;
};

/// Gives `content` in chunks of `step` bytes.
class StringSource final : public images::Source {
 public:
  explicit StringSource(std::string content, std::size_t step = images::chunk_size)
      : content_(std::move(content)), step_(step) {}
  std::string_view next() override;

 private:
  std::string content_;
  std::size_t step_;
  std::size_t position_ = 0;
};

/// Opens these directories, lowest first.
images::LayerStack stack_of(const std::vector<std::string>& paths);
/// Does in this process what the confined helpers do, and returns the split, uncompressed.
std::string unpack_and_split(images::Source& tar, const images::LayerStack& stack,
                             const images::UnpackLimits& limits = {});
/// Returns the tar that an uncompressed split stands for.
std::string joined(std::string split, BorrowedFd layer);

/// The value of security.capability that grants CAP_NET_RAW.
std::string net_raw_capability();

/// Bytes that do not compress, and are the same in each run.
std::string random_bytes(std::size_t size, unsigned seed = 1);

}  // namespace hutch::test
