// The input is a layer as a registry would send it: a tar, compressed or not.

#include "images/layer/unpack.hpp"
#include "images/stream/decompress.hpp"
#include "images/stream/tar_reader.hpp"
#include "tests/fuzz/arena.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/images/support/layer_builder.hpp"

namespace hutch::fuzz {
namespace {

void check_archive(std::string_view bytes) {
  Arena arena;
  const images::LayerStack stack = arena.add_layer();
  constexpr images::UnpackLimits limits{.entries = 100, .size = 8 << 20};
  // An odd step puts the ends of chunks inside headers.
  test::StringSource source{std::string(bytes), 331};
  if (images::is_compressed(bytes)) {
    // The split of a compressed tar could fill the memory.
    accepts([&] {
      images::DecompressedSource decompressed(source);
      images::TarReader tar(decompressed);
      images::Warnings warnings;
      unpack_layer(tar, stack, warnings, limits);
    });
  } else if (std::string split;
             accepts([&] { split = test::unpack_and_split(source, stack, limits); })) {
    require(test::joined(split, stack.top()) == bytes, "the split gives the tar again");
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_archive)
