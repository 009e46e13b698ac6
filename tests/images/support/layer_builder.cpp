#include "tests/images/support/layer_builder.hpp"

#include <endian.h>
#include <linux/capability.h>

#include <algorithm>
#include <cstdint>
#include <random>

#include "base/files.hpp"
#include "base/io.hpp"
#include "images/stream/tar_reader.hpp"
#include "images/stream/tar_writer.hpp"

namespace hutch::test {

images::TarEntry& Layer::add(const std::string& path, mode_t mode, std::string content) {
  images::TarEntry entry{.path = path, .size = content.size()};
  entry.metadata.mode = mode;
  return entries_.emplace_back(std::move(entry), std::move(content)).first;
}

Layer& Layer::directory(const std::string& path, mode_t mode) {
  return node(path, S_IFDIR | mode);
}

Layer& Layer::file(const std::string& path, std::string content, mode_t mode) {
  add(path, S_IFREG | mode, std::move(content));
  return *this;
}

Layer& Layer::symlink(const std::string& path, const std::string& target) {
  add(path, S_IFLNK | 0777).symlink_target = target;
  return *this;
}

Layer& Layer::hard_link(const std::string& path, const std::string& target) {
  add(path, S_IFREG | 0644).hard_link = target;
  return *this;
}

Layer& Layer::node(const std::string& path, mode_t mode, dev_t device) {
  add(path, mode).device = device;
  return *this;
}

Layer& Layer::owner(uid_t uid, gid_t gid) {
  entries_.back().first.metadata.uid = uid;
  entries_.back().first.metadata.gid = gid;
  return *this;
}

Layer& Layer::attribute(const std::string& name, const std::string& value) {
  entries_.back().first.metadata.attributes[name] = value;
  return *this;
}

Layer& Layer::modified(timespec time) {
  entries_.back().first.metadata.modified = time;
  return *this;
}

std::string Layer::tar() const {
  const Fd file = make_memory_file("layer", {});
  images::TarWriter writer(file);
  for (const auto& [entry, content] : entries_) {
    writer.add(entry, content);
  }
  writer.finish();
  return read_file(current_directory, proc_path(file), SIZE_MAX);
}

std::string_view StringSource::next() {
  const std::string_view chunk = std::string_view(content_).substr(position_, step_);
  position_ += chunk.size();
  return chunk;
}

images::LayerStack stack_of(const std::vector<std::string>& paths) {
  std::vector<Fd> layers;
  layers.reserve(paths.size());
  for (const std::string& path : paths) {
    layers.push_back(open_directory(current_directory, path));
  }
  return {std::move(layers), images::OverlayAttributes::trusted};
}

std::string unpack_and_split(images::Source& tar, const images::LayerStack& stack,
                             const images::UnpackLimits& limits) {
  std::string split;
  images::SplitWriter writer([&](std::string_view bytes) { split += bytes; });
  images::TarReader reader(tar, [&](std::string_view bytes) { writer.add_bytes(bytes); });
  const images::ReplacedFiles replaced(stack.top());
  images::Warnings warnings;
  images::unpack_layer(reader, stack, warnings, limits, {&writer, replaced.fd()});

  StringSource first(std::exchange(split, {}));
  replaced.embed(first, writer);
  writer.finish();
  replaced.remove();
  return split;
}

std::string joined(std::string split, BorrowedFd layer) {
  StringSource source(std::move(split));
  return images::read_all(*images::join_tar(source, layer), SIZE_MAX);
}

std::string net_raw_capability() {
  vfs_cap_data data{.magic_etc = htole32(VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE)};
  data.data[0].permitted = htole32(1U << CAP_NET_RAW);
  return {reinterpret_cast<const char*>(&data), sizeof data};
}

std::string random_bytes(std::size_t size, unsigned seed) {
  std::string bytes(size, '\0');
  std::mt19937 generator(seed);
  std::ranges::generate(bytes, [&] { return static_cast<char>(generator()); });
  return bytes;
}

}  // namespace hutch::test
