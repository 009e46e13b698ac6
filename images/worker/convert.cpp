#include <unistd.h>

#include <cstdio>

#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "images/layer/kept_tar.hpp"
#include "images/layer/split_archive.hpp"
#include "images/scratch.hpp"
#include "images/store/conversion.hpp"
#include "images/store/damaged_layers.hpp"
#include "images/worker/handlers.hpp"

namespace hutch::images {
namespace {

LayerStack open_stored_stack(const Catalog& catalog, std::span<const Digest> diff_ids) {
  std::vector<Fd> layers;
  for (const Digest& chain_id : chain_ids(diff_ids)) {
    layers.push_back(open_directory(catalog.fd(), path_in(area::layers, chain_id)));
  }
  return {std::move(layers), catalog.overlay_attributes().value_or(OverlayAttributes::trusted)};
}

/// Gives the last of `diff_ids` a split. Its archive is deleted once that exists, so the split gets
/// its name only when it is known to give the tar, and is on disk.
void convert_layer(const Context& context, BorrowedFd scratch, std::span<const Digest> diff_ids) {
  const Catalog& catalog = context.finder.own();
  const Digest& diff_id = diff_ids.back();
  const Digest chain_id = chain_ids(diff_ids).back();
  const std::uint64_t size = catalog.tar_size(diff_id);
  const LayerStack stack = open_stored_stack(catalog, diff_ids);
  constexpr const char* name = "split";
  const Fd split = open_file(scratch, name, O_RDWR | O_CREAT | O_TRUNC, 0600);

  Progress::Bar bar(context.progress, diff_id.brief() + " converting", size);
  const auto archive =
      read_kept_tar(context.launcher,
                    {.file = open_file(catalog.fd(), path_in(area::archives, diff_id), O_RDONLY),
                     .on_damage = [&] { note_damage(catalog, chain_id, diff_id); }},
                    diff_id, size);
  ObservedSource tar(*archive, [&](std::string_view chunk) { bar.advance(chunk.size()); });
  split_unpacked_layer(context.launcher, tar, size, stack, split);
  check(::fsync(split.get()), "sync its split");
  drain(
      *read_kept_tar(context.launcher, {duplicate(split), duplicate(stack.top())}, diff_id, size));

  catalog.upgrade_format();
  check(::renameat(scratch.get(), name, catalog.open_area(area::splits).get(),
                   chain_id.hex().c_str()),
        "add its split to the store");
  HUTCH_DEBUG("converted and verified the layer {}", diff_id.brief());
}

}  // namespace

void convert(const Context& context) {
  const Catalog& catalog = context.finder.own();
  const Scratch scratch(catalog);
  context.progress.say("Converting the store, so that its images take less space");
  for (const auto& [diff_id, users] : find_archive_users(catalog)) {
    try {
      for (const std::vector<Digest>& diff_ids : users) {
        convert_layer(context, scratch.fd(), diff_ids);
      }
    } catch (const Error& error) {
      context.warnings.add("conversion", fmt::format("the layer {} keeps its archive for now: {}",
                                                     diff_id.brief(), error.message()));
    }
  }
}

}  // namespace hutch::images
