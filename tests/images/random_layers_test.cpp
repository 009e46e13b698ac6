// Stacks seeded random layers, and compares what a sandbox sees with `umoci unpack`. `save` must
// give the same tars, also after a conversion from format 1.

#include <algorithm>
#include <random>
#include <set>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/path.hpp"
#include "tests/images/support/fixture.hpp"

namespace hutch::test {
namespace {

/// Makes layers that change /data. It follows what they do just closely enough to keep them valid.
/// There are few names, so entries often meet.
class LayerGenerator {
 public:
  explicit LayerGenerator(unsigned seed) : random_(seed) {}

  std::string next_layer() {
    layer_ = {};
    added_.clear();
    for (std::size_t steps = 1 + below(25); steps > 0; --steps) {
      below(5) == 0 ? add_whiteout() : add_entry();
    }
    return layer_.tar();
  }

 private:
  struct Node {
    bool is_directory = false;
    /// Absolute, without the first slash.
    std::string link_target;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }

  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

  std::string any_name() { return one_of<std::string>({"a", "b", "c", "d e", "\xc3\xa9"}); }

  Words paths(bool directories) const {
    Words found;
    for (const auto& [path, node] : nodes_) {
      if (node.is_directory == directories) {
        found.push_back(path);
      }
    }
    return found;
  }

  /// The directory's own path, or that of a link to it.
  std::string any_route_to(const std::string& directory) {
    Words routes = {directory};
    for (const auto& [path, node] : nodes_) {
      if (node.link_target == directory) {
        routes.push_back(path);
      }
    }
    return one_of(routes);
  }

  void add_entry() {
    const std::string parent = one_of(paths(true));
    std::string name = "/" + any_name();
    if (!nodes_.contains(parent + name) && below(4) == 0) {
      nodes_[parent + name].is_directory = true;  // The layer will not list it.
      name += "/" + any_name();
    }
    const std::string path = parent + name;
    const Node node = write_entry(any_route_to(parent) + name, path);
    if (!node.is_directory) {
      std::erase_if(nodes_, [&](const auto& other) { return other.first.starts_with(path + "/"); });
    }
    nodes_[path] = node;
    for (std::string kept = path; kept != "."; kept = split_path(kept).parent) {
      added_.insert(kept);
    }
  }

  Node write_entry(const std::string& route, const std::string& path) {
    Words targets = paths(false);
    std::erase_if(targets,
                  [&](const auto& other) { return (other + "/").starts_with(path + "/"); });
    const std::size_t kind = below(10);
    if (kind == 0 && !targets.empty()) {
      const std::string target = one_of(targets);
      layer_.hard_link(route, target);
      return nodes_[target];
    }
    Node node;
    if (kind == 1) {
      node.link_target = one_of(paths(true));
      layer_.symlink(route, "/" + node.link_target);
    } else if (kind == 2) {
      layer_.node(route, S_IFIFO | 0620);
    } else if (kind < 6) {
      node.is_directory = true;
      layer_.directory(route, one_of<mode_t>({0755, 0700, 01777, 0555}));
      add_attribute("user." + std::to_string(below(2)), std::to_string(below(100)));
    } else {
      layer_.file(route, any_content(), one_of<mode_t>({0644, 0400, 04755, 02711}));
      add_attribute("user.file", random_bytes(1 + below(9), static_cast<unsigned>(random_())));
      add_attribute("security.capability", net_raw_capability());
    }
    layer_.owner(one_of<uid_t>({0, 1, 1000, 65534}), one_of<gid_t>({0, 42}));
    return node;
  }

  void add_attribute(const std::string& name, const std::string& value) {
    if (below(4) == 0) {
      layer_.attribute(name, value);
    }
  }

  std::string any_content() {
    std::string content;
    for (std::size_t runs = below(4); runs > 0; --runs) {
      const std::size_t size = below(10'000);
      content += below(2) == 0 ? std::string(size, '\0')
                               : random_bytes(size, static_cast<unsigned>(random_()));
    }
    return content;
  }

  void add_whiteout() {
    const std::string parent = one_of(paths(true));
    const bool opaque = below(3) == 0;
    const std::string name = any_name();
    layer_.file(fmt::format("{}/.wh.{}", parent, opaque ? ".wh..opq" : name));
    const std::string hidden = opaque ? parent + "/" : fmt::format("{}/{}/", parent, name);
    std::erase_if(nodes_, [&](const auto& node) {
      return node.first != parent && (node.first + "/").starts_with(hidden) &&
             !added_.contains(node.first);
    });
  }

  std::mt19937 random_;
  std::map<std::string, Node> nodes_ = {{"data", {.is_directory = true}}};
  Layer layer_;
  std::set<std::string> added_;
};

class RandomLayers : public ImageTest {
 protected:
  void compare_with_umoci(unsigned first_seed, unsigned count) {
    REQUIRE_PROGRAM("umoci");
    for (unsigned seed = first_seed; seed < first_seed + count && !HasFailure(); ++seed) {
      SCOPED_TRACE(fmt::format("seed {}", seed));
      LayerGenerator generator(seed);
      Words layers = {busybox_layer(), Layer().directory("data").tar()};
      std::generate_n(std::back_inserter(layers), 2 + seed % 5,
                      [&] { return generator.next_layer(); });

      const TempDir work;
      const TestImage image = TestImage::of(layers);
      const std::string layout = image.write_layout(work, "layout", "latest");
      must_run({"umoci", "unpack", "--image", layout, work / "bundle"});
      store.must({"load", "-i", layout, "-t", "random"});
      EXPECT_EQ(data_in_sandbox("random"), describe_tree(work / "bundle/rootfs/data"));

      expect_saved_layers(store, "random", layers);
      revert_to_format_1(store, image, layers);
      store.must({"prune"});
      EXPECT_THAT(store.entries("images/archives"), IsEmpty());
      expect_saved_layers(store, "random", layers);
    }
  }

 private:
  [[nodiscard]] Tree data_in_sandbox(const std::string& image) const {
    const std::string id = store.must({"run", "-d", image, "sleep", "1000"});
    const auto pid = JsonValue(store.must({"inspect", id})).integer("/0/state/pid");
    const std::string root = fmt::format("/proc/{}/root", pid);
    const uid_t first_id = try_status_of(current_directory, root + "/bin").value().st_uid;
    Tree tree = describe_tree(root + "/data", first_id);
    store.must({"rm", "-f", id});
    return tree;
  }
};

using FullRandomLayers = RandomLayers;

TEST_F(RandomLayers, GiveTheTreeThatUmociUnpacks) {
  compare_with_umoci(0, 30);
}

TEST_F(FullRandomLayers, GiveTheTreeThatUmociUnpacks) {
  compare_with_umoci(1000, 500);
}

}  // namespace
}  // namespace hutch::test
