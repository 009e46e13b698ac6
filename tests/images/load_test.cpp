// `load` and `import`: the forms of archive that are read, and the damaged ones that are refused.

#include <fmt/core.h>

#include "tests/images/support/fixture.hpp"

namespace hutch::test {
namespace {

class Load : public ImageTest {
 protected:
  std::string layout_tar(const TestImage& image, const std::string& name) const {
    must_run(
        {"tar", "-C", image.write_layout(host, "layout", name), "-cf", host / "layout.tar", "."});
    return host.read("layout.tar");
  }

  void expect_refusal(const Outcome& outcome, const std::string& cause) const {
    EXPECT_THAT(outcome, Refuses(cause));
    EXPECT_THAT(holdings(), IsEmpty()) << cause;
  }
};

using Import = Load;

TEST_F(Load, NamesALayoutsImageAfterItsDirectoryUnlessItHasAFullName) {
  EXPECT_THAT(hutch({"load", "-i", image_saying("a").write_layout(host, "App", "v1") + "/"}),
              Prints("Loaded image: app:v1\n"));
  EXPECT_THAT(hutch({"load", "-i", image_saying("b").write_layout(host, "b", "example.com/b:2")}),
              Prints("Loaded image: example.com/b:2\n"));
  EXPECT_THAT(hutch({"load", "-i", image_saying("c").write_layout(host, "c")}),
              Prints("Loaded image ID: " + image_saying("c").id() + "\n"));
  EXPECT_THAT(hutch({"load", "-i", host / "b", "-t", "mine"}),
              Prints("Loaded image: mine:latest\n"));
  EXPECT_EQ(tree_of("app:v1"), tree_saying("a"));
  EXPECT_EQ(id_of("mine"), image_saying("b").id());
}

TEST_F(Load, ReadsATarCompressedOrNotFromAFileOrStdin) {
  const std::string tar = layout_tar(image_saying("hello"), "app:1");
  for (const std::string compressor : {"", "gzip", "zstd", "xz", "bzip2"}) {
    SCOPED_TRACE(compressor);
    REQUIRE_PROGRAM(compressor.empty() ? "tar" : compressor);
    const std::string archive = compressed(compressor, tar);
    EXPECT_THAT(hutch({"load", "-i", host.write("archive", archive)}), Succeeds());
    EXPECT_EQ(tree_of("app:1"), tree_saying("hello"));
    store.must({"rmi", "app:1"});
    EXPECT_THAT(hutch({"load"}, {.input = archive}), Prints("Loaded image: app:1\n"));
    EXPECT_EQ(tree_of("app:1"), tree_saying("hello"));
    store.must({"rmi", "app:1"});
  }
}

TEST_F(Load, ReadsPlainGzipAndZstdLayers) {
  REQUIRE_PROGRAM("zstd");
  for (const std::string compressor : {"", "gzip", "zstd"}) {
    load(image_saying("by " + compressor, {.compressor = compressor}));
    EXPECT_EQ(tree_of("test"), tree_saying("by " + compressor));
  }
}

TEST_F(Load, ReadsWhatDockerSavedBeforeVersion25) {
  const std::string twice = Layer().file("text", "twice").tar();
  const std::string between = Layer().file("text", "between").file("other").tar();
  const TestImage image = TestImage::of({twice, between, twice});
  const std::string config = hex_of(image.config) + ".json";
  const std::string archive =
      Layer()
          .symlink("first/layer.tar", "../third/layer.tar")
          .file("second/layer.tar", between)
          .file("third/layer.tar", twice)
          .file(config, image.config)
          .file(
              "manifest.json",
              fmt::format(R"([{{"Config":"{}","RepoTags":["app:1","example.com/app:2"],)"
                          R"("Layers":["first/layer.tar","second/layer.tar","third/layer.tar"]}}])",
                          config))
          .tar();
  EXPECT_THAT(hutch({"load"}, {.input = archive}),
              Prints("Loaded image: app:1\nLoaded image: example.com/app:2\n"));
  EXPECT_EQ(tree_of("app:1"),
            (Tree{{"text", "file 644 0:0 'twice'"}, {"other", "file 644 0:0 ''"}}));
}

TEST_F(Load, ReadsWhatDockerSavesSinceVersion25) {
  const TestImage image = image_saying("new");
  const std::string layout = image.write_layout(host, "saved");
  // For an image without a name, the index lists nothing.
  host.write("saved/index.json", R"({"schemaVersion":2,"manifests":null})");
  host.write("saved/manifest.json",
             fmt::format(
                 R"([{{"Config":"blobs/sha256/{}","RepoTags":null,"Layers":["blobs/sha256/{}"]}}])",
                 hex_of(image.config), hex_of(image.layers[0])));
  EXPECT_THAT(hutch({"load", "-i", layout}), Prints("Loaded image ID: " + image.id() + "\n"));
  EXPECT_EQ(tree_of(image.id()), tree_saying("new"));
}

TEST_F(Load, ReadsWhatSkopeoWrites) {
  REQUIRE_PROGRAM("skopeo");
  const std::string layout = image_saying("copied").write_layout(host, "layout", "v1");
  for (const std::string transport : {"docker-archive", "oci-archive"}) {
    must_run({"skopeo", "--insecure-policy", "copy", "oci:" + layout,
              fmt::format("{}:{}:example.com/app:1", transport, host / transport)});
    EXPECT_THAT(hutch({"load", "-i", host / transport}),
                Prints("Loaded image: example.com/app:1\n"));
    EXPECT_EQ(tree_of("example.com/app:1"), tree_saying("copied"));
    store.must({"rmi", "example.com/app:1"});
  }
}

TEST_F(Load, ChoosesAmongPlatforms) {
  const TestImage ours = image_saying("ours");
  const TestImage other = image_saying("other", {.architecture = "mips64le"});
  const TestImage index = TestImage::index_of(
      {{other, platform_member("mips64le")}, {ours, platform_member(host_architecture())}});
  const std::string layout = index.write_layout(host, "multi", "app:1");
  store.must({"load", "-i", layout});
  EXPECT_EQ(id_of("app:1"), ours.id());
  store.must({"load", "-i", layout, "--platform", "linux/mips64le"});
  EXPECT_EQ(id_of("app:1"), other.id());

  host.write("multi/index.json", index.manifest);
  EXPECT_THAT(hutch({"load", "-i", layout}), Prints("Loaded image ID: " + ours.id() + "\n"));
}

TEST_F(Load, WarnsOfAForeignProcessorAndRefusesAForeignSystem) {
  expect_refusal(try_load(image_saying("x", {.os = "windows"})), "runs Linux images only");
  const Outcome outcome = try_load(image_saying("x", {.architecture = "mips64le"}));
  EXPECT_THAT(outcome, Succeeds());
  EXPECT_THAT(outcome.err, HasSubstr("only under emulation"));
}

TEST_F(Load, RefusesAnyBlobThatDiffersFromItsDigest) {
  const TestImage good = image_saying("content");
  for (const auto& [digest, content] : good.blobs) {
    TestImage bad = good;
    const bool is_layer = content == good.layers[0];
    bad.blobs[digest] = is_layer ? Layer().file("text", "altered").tar() : content + " ";
    expect_refusal(try_load(bad), "not " + digest);
  }
}

TEST_F(Load, RefusesALayerThatIsNotTheOneInTheConfig) {
  const TestImage image = image_saying("promised");
  const std::string archive =
      Layer()
          .file("config.json", image.config)
          .file("layer.tar", Layer().file("text", "delivered").tar())
          .file("manifest.json", R"([{"Config":"config.json","Layers":["layer.tar"]}])")
          .tar();
  expect_refusal(hutch({"load"}, {.input = archive}), "not " + digest_of(image.layers[0]));
}

TEST_F(Load, RefusesACutArchive) {
  const std::string tar =
      layout_tar(TestImage::of({Layer().file("big", random_bytes(100'000)).tar()}), "app:1");
  const std::size_t end_of_entries = (tar.find_last_not_of('\0') / 512 + 1) * 512;
  for (const std::size_t size : {std::size_t{700}, tar.size() / 2, end_of_entries}) {
    expect_refusal(hutch({"load", "-i", host.write("cut.tar", tar.substr(0, size))}), "cut short");
  }
  const std::string packed = compressed("gzip", tar);
  expect_refusal(hutch({"load"}, {.input = packed.substr(0, packed.size() - 4)}), "cut short");
}

TEST_F(Load, AddsNoImageIfOneOfSeveralIsDamaged) {
  const TestImage damaged = image_saying("second");
  TestImage both = TestImage::index_of({{image_saying("first"), ""}, {damaged, ""}});
  both.blobs.erase(digest_of(damaged.layers[0]));
  const std::string layout = both.write_layout(host, "both");
  host.write("both/index.json", both.manifest);
  expect_refusal(hutch({"load", "-i", layout}), "lacks the file");
}

TEST_F(Load, FollowsNoLinkOutOfALayout) {
  const TestImage image = image_saying("x");
  const std::string layout = image.write_layout(host, "layout", "app:1");
  const std::string blob = "layout/blobs/sha256/" + hex_of(image.layers[0]);
  must_run({"mv", host / blob, host / "outside"});
  host.make_link(blob, host / "outside");
  expect_refusal(hutch({"load", "-i", layout}), "lacks the file");
}

TEST_F(Load, RefusesWhatIsBeyondTheLimits) {
  expect_refusal(try_load(TestImage::of(Words(257, Layer().tar()))), "more than the limit of 256");
  TestImage padded = image_saying("x");
  padded.manifest.append(4 << 20, ' ');
  expect_refusal(try_load(padded), "more than the limit of 4 MiB");
}

TEST_F(Load, SaysWhatElseToTryWithOtherFiles) {
  expect_refusal(hutch({"load"}, {.input = Layer().file("bin/sh").tar()}), "use 'hutch import'");
  expect_refusal(hutch({"load"}, {.input = random_bytes(5000)}), "not a tar archive");
  expect_refusal(hutch({"load", "-i", host / "missing"}), "No such file");
}

TEST_F(Import, MakesAnImageOfARootFilesystem) {
  const std::string tar = Layer().file("text", "imported").tar();
  const std::string id =
      store.must({"import", host.write("rootfs.tgz", compressed("gzip", tar)), "app"});
  EXPECT_EQ(id_of("app"), id);
  EXPECT_EQ(tree_of("app"), tree_saying("imported"));
  EXPECT_EQ(JsonValue(store.must({"images", "--json"})).integer("/0/size"), tar.size());
}

TEST_F(Import, RefusesATarThatIsCutEvenBetweenEntries) {
  const std::string tar = Layer().file("a", std::string(512, 'a')).file("b", "b").tar();
  for (const std::size_t size : {0, 600, 1024, 1100, 1537, 2048}) {
    expect_refusal(hutch({"import", "-", "app"}, {.input = tar.substr(0, size)}), "cut short");
  }
}

TEST_F(Import, RefusesAWrongGzipChecksum) {
  std::string packed = compressed("gzip", Layer().file("text").tar());
  packed[packed.size() - 8] ^= 1;
  expect_refusal(hutch({"import", "-", "app"}, {.input = packed}), "a checksum is wrong");
}

}  // namespace
}  // namespace hutch::test
