// The input is what another host could send as the two trees of a sandbox.

#include "base/io.hpp"
#include "runtime/copy/pack.hpp"
#include "tests/fuzz/arena.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

void check_pack(std::string_view bytes) {
  Arena arena;
  const images::LayerStack first = arena.add_layer();
  const images::LayerStack second = arena.add_layer();
  accepts([&] {
    copy::unpack_trees(make_memory_file("pack", bytes),
                       {proc_path(first.top()), proc_path(second.top())});
  });
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_pack)
