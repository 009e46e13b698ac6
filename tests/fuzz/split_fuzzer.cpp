// The input is a split, as a layer that has taken over its writer could leave it.

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.hpp"
#include "images/layer/split.hpp"
#include "tests/fuzz/arena.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/images/support/layer_builder.hpp"

namespace hutch::fuzz {
namespace {

void check_split(std::string_view split) {
  Arena arena;
  const images::LayerStack stack = arena.add_layer();
  const BorrowedFd layer = stack.top();
  replace_file(layer, "file", "content", Durability::cached);
  require(::symlinkat("../bait", layer.get(), "link") == 0 &&
              ::symlinkat("..", layer.get(), "up") == 0 &&
              ::mkfifoat(layer.get(), "fifo", 0600) == 0,
          "the layer can be set up");
  std::string tar;
  accepts([&] { tar = test::joined(std::string(split), layer); });
  // Only the bait and the input itself can have this letter.
  require(split.find('h') != std::string_view::npos || tar.find('h') == std::string::npos,
          "a split reads nothing outside its layer");
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_split)
