// The input is a list of entries, since few mutations of a real tar get past its checksums. Each
// line is "KIND PATH [TARGET]", and an empty line starts the next layer.

#include "base/files.hpp"
#include "base/text.hpp"
#include "images/layer/whiteout.hpp"
#include "tests/fuzz/arena.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/images/support/layer_builder.hpp"

namespace hutch::fuzz {
namespace {

using namespace images;

void add_entry(test::Layer& layer, std::string_view line) {
  std::vector<std::string_view> words = split(line, ' ');
  words.resize(3);
  const std::string path(words[1]);
  const std::string target(words[2]);
  switch (line.front()) {
    case 'd':
      layer.directory(path, 01777).attribute(target.empty() ? "user.a" : target, "y");
      break;
    case 'l':
      layer.symlink(path, target).owner(1, 1);
      break;
    case 'h':
      layer.hard_link(path, target);
      break;
    case 'c':
      layer.node(path, S_IFCHR | 0600, target.size());
      break;
    default:
      layer.file(path, target, 04755).owner(2, 2);
  }
}

void check_whiteouts(const LayerStack& stack, BorrowedFd directory, const Path& path) {
  for (const std::string& name : list_directory(directory)) {
    const struct stat status = try_status_of(directory, name).value();
    if (is_whiteout(status)) {
      require(stack.find_below_top(path / name).has_value(), "each whiteout hides something");
    } else if (S_ISDIR(status.st_mode)) {
      check_whiteouts(stack, open_subdirectory(directory, name), path / name);
    }
  }
}

void check_layers(std::string_view script) {
  std::vector<test::Layer> layers(1);
  for (const std::string_view line : split(script, '\n')) {
    if (!line.empty()) {
      add_entry(layers.back(), line);
    } else if (layers.size() < 4) {
      layers.emplace_back();
    }
  }
  Arena arena;
  for (const test::Layer& layer : layers) {
    const LayerStack stack = arena.add_layer();
    const std::string tar = layer.tar();
    std::string split;
    test::StringSource source(tar);
    if (!accepts([&] { split = test::unpack_and_split(source, stack); })) {
      return;
    }
    require(test::joined(split, stack.top()) == tar, "the split gives the tar again");
    check_whiteouts(stack, stack.top(), {});
  }
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_layers)
