#include "tests/images/support/fixture.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/files.hpp"
#include "images/digest.hpp"

namespace hutch::test {

OutcomeMatcher Refuses(const std::string& cause) {
  return Fails(125, cause);
}

void hide_registry_settings(const TempDir& host) {
  for (const char* name :
       {"DOCKER_AUTH_CONFIG", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_CONFIG_HOME",
        "HUTCH_PLAIN_HTTP", "HUTCH_REGISTRY_MIRRORS", "http_proxy", "HTTP_PROXY", "https_proxy",
        "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"}) {
    ::unsetenv(name);
  }
  ::setenv("HOME", host.make_directory("home").c_str(), 1);
  ::setenv("XDG_RUNTIME_DIR", host.make_directory("run", 0700).c_str(), 1);
}

void ImageTest::SetUp() {
  REQUIRE_ROOT();
  hide_registry_settings(host);
}

Outcome ImageTest::hutch(const Words& arguments, const RunOptions& options) const {
  return store.hutch(arguments, options);
}

Outcome ImageTest::try_load(const TestImage& image, const std::string& name) {
  return hutch(
      {"load", "-i", image.write_layout(host, "layout" + std::to_string(++layouts_), name)});
}

void ImageTest::load(const TestImage& image, const std::string& name) {
  EXPECT_THAT(try_load(image, name), Succeeds());
}

Tree ImageTest::tree_of(const std::string& image) const {
  return MountedImage(store.root(), image).tree();
}

Tree ImageTest::stacked(const std::vector<Layer>& layers) {
  Words tars;
  std::ranges::transform(layers, std::back_inserter(tars), &Layer::tar);
  load(TestImage::of(tars));
  return tree_of("test");
}

Words ImageTest::names() const {
  const JsonValue images(store.must({"images", "--json"}));
  Words all;
  for (std::size_t index = 0; index < images.size(); ++index) {
    all = all + images.texts("/" + std::to_string(index) + "/names");
  }
  std::ranges::sort(all);
  return all;
}

std::string ImageTest::id_of(const std::string& name) const {
  return JsonValue(store.must({"images", "--json", name})).text("/0/id");
}

Words ImageTest::holdings() const {
  Words all;
  for (const std::string area : {"archives/", "configs/", "layers/", "names/", "records/",
                                 "scratch/", "sizes/", "splits/"}) {
    for (const std::string& entry : store.entries("images/" + area)) {
      all.push_back(area + entry);
    }
  }
  std::ranges::sort(all);
  return all;
}

void expect_saved_layers(const TestStore& store, const std::string& image, const Words& tars,
                         const Words& wrapper) {
  const TempDir work;
  ASSERT_THAT(run(wrapper + store.command({"save", "-o", work / "saved.tar", image})), Succeeds());
  must_run({"tar", "-xf", work / "saved.tar", "-C", work.path()});
  for (const std::string& tar : tars) {
    EXPECT_TRUE(work.read("blobs/sha256/" + hex_of(tar)) == tar);
  }
}

void revert_to_format_1(const TestStore& store, const TestImage& image, const Words& tars) {
  const Fd top = open_directory(current_directory, store.root());
  const Fd archives = ensure_directory(top, "images/archives", 0700);
  std::vector<images::Digest> diff_ids;
  for (std::size_t position = 0; position < tars.size(); ++position) {
    diff_ids.push_back(images::Digest::of(tars[position]));
    replace_file(archives, diff_ids.back().hex(), image.layers[position], Durability::cached);
    remove_file(top, "images/splits/" + images::chain_ids(diff_ids).back().hex());
  }
  replace_file(top, "format", "hutch-store 1\n", Durability::cached);
}

const std::string& busybox_layer() {
  static const std::string tar = [] {
    const TestStore store;
    store.must({"pull", "hutch:busybox"});
    const TempDir work;
    store.must({"save", "-o", work / "saved.tar", "hutch:busybox"});
    const std::string layer = "blobs/sha256/" + store.entries("images/sizes").at(0);
    return run({"tar", "-xOf", work / "saved.tar", layer}).out;
  }();
  return tar;
}

TestImage image_saying(const std::string& text, const TestImage::Options& options) {
  return TestImage::of({Layer().file("text", text).tar()}, options);
}

Tree tree_saying(const std::string& text) {
  return {{"text", "file 644 0:0 '" + text + "'"}};
}

}  // namespace hutch::test
