// A store keeps no archives, and still writes each layer's tar again byte for byte.

#include "images/layer/split.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "tests/images/support/fixture.hpp"

namespace hutch::test {
namespace {

const std::string large = random_bytes(600'000, 1);
const std::string other = random_bytes(70'000, 2);

/// Sets a field of the header at `start`, and mends the checksum.
std::string with_field(std::string tar, std::size_t start, std::size_t offset,
                       const std::string& value) {
  tar.replace(start + offset, value.size(), value).replace(start + 148, 8, 8, ' ');
  unsigned sum = 0;
  for (const char byte : tar.substr(start, 512)) {
    sum += static_cast<unsigned char>(byte);
  }
  return tar.replace(start + 148, 7, fmt::format("{:06o}{}", sum, '\0'));
}

std::string by_gnu_tar(const Words& flags) {
  const TempDir work;
  const std::string name = std::string(90, 'd') + "/" + std::string(90, 'f');
  work.write("files/" + name, other);
  const Fd sparse = open_file(current_directory, work.write("files/sparse", ""), O_WRONLY);
  for (off_t part = 1; part <= 30; ++part) {
    EXPECT_EQ(::pwrite(sparse.get(), large.data() + part, 5000, part * 65536), 5000);
  }
  EXPECT_EQ(::ftruncate(sparse.get(), 4 << 20), 0);
  must_run(Words{"tar", "-cSf", work / "tar", "-C", work / "files"} + flags + Words{"."});
  return work.read("tar");
}

struct OddImage {
  std::string name;
  Words (*layers)();
  /// How many bytes of content the unpacked files lack.
  std::size_t lost_content = 0;
};

// clang-format off
const std::vector<OddImage> odd_images = {
    {"Empty", [] { return Words{"", Layer().tar()}; }},
    {"NoLayers", [] { return Words{}; }},
    {"DuplicateNames",
     [] { return Words{Layer().file("a", other).file("a", "2").file("./a", large).tar()}; }, 70'000},
    {"ReplacedByOtherTypes",
     [] { return Words{Layer().file("d/e/f", other).file("d/g", "g").symlink("d", "x")
                           .file("h", "h").directory("h").file("i", "i").node("i", S_IFCHR)
                           .file("j", "j").file("k", large).hard_link("j", "k").tar()}; }, 70'000},
    {"OneNameOfTwoReplaced",
     [] { return Words{Layer().file("a", other).hard_link("b", "a").file("a", "new").tar()}; }, 70'000},
    {"WhitedOut",
     [] { return Words{Layer().file("d/a", large).file("b", "old").tar(),
                       Layer().file("d/c", large).file("d/.wh..wh..opq", "text").file(".wh.b", other)
                           .file("e", "e").file(".wh.e").file(".wh..wh.plnk/1", "aufs").tar()}; }, 70'000},
    {"ThroughLinks",
     [] { return Words{Layer().directory("usr/lib").symlink("lib", "usr/lib").tar(),
                       Layer().file("lib/a", large).symlink("up", "../..").file("up/b", large).tar()}; }},
    {"ThroughALinkThatChanges",
     [] { return Words{Layer().directory("x").directory("y").symlink("l", "x").file("l/a", other)
                           .symlink("l", "y").file("l/a", large).symlink("m", "x").file("m/b", "b")
                           .symlink("m", "m").tar()}; }, 70'000},
    {"HardLinksToALowerLayer",
     [] { return Words{Layer().file("a", large).hard_link("b", "a").tar(),
                       Layer().symlink("l", ".wh..wh.copies").file("l/x", "x").hard_link("c", "a").tar()}; }},
    {"SameTarOnOtherParents",
     [] { const std::string same = Layer().file("d/a", large).tar();
          return Words{same, Layer().directory("e").symlink("d", "e").tar(), same}; }},
    {"UnreadableAndForeign",
     [] { return Words{Layer().directory("d", 0).owner(7, 7).file("d/a", large, 0).owner(70000, 8).tar()}; }},
    {"LongPaths",
     [] { std::string path;
          while (path.size() < 6000) { path += std::string(255, 'n') + "/"; }
          return Words{Layer().file(path + "\xff\n", large).attribute("user.a", "b").tar()}; }},
    {"Zeros", [] { return Words{Layer().file("a", std::string(900'000, '\0')).tar()}; }},
    {"JunkAfterTheEnd", [] { return Words{Layer().file("a", large).tar() + other}; }, 70'000},
    {"JunkInThePadding", [] { return Words{Layer().file("a", "1").tar().replace(600, 4, "junk")}; }},
    {"NoEndMarker", [] { return Words{Layer().file("a", "1").tar().substr(0, 1024)}; }},
    {"NoPadding", [] { return Words{Layer().file("a", "123").tar().substr(0, 515)}; }},
    {"UnknownType", [] { return Words{with_field(Layer().file("a", large).tar(), 0, 156, "Z")}; }},
    {"NamedLikeGzip",
     [] { const std::string same = with_field(Layer().file("abc", "1").tar(), 0, 0, "\x1f\x8b\x08");
          return Words{same, same}; }},
    {"GnuSparse", [] { return Words{by_gnu_tar({"--format=gnu"})}; }},
    {"PaxSparse00", [] { return Words{by_gnu_tar({"--format=pax", "--sparse-version=0.0"})}; }},
    {"PaxSparse01", [] { return Words{by_gnu_tar({"--format=pax", "--sparse-version=0.1"})}; }},
    {"PaxSparse10",
     [] { return Words{by_gnu_tar({"--format=pax", "--pax-option=comment=global"})}; }},
};
// clang-format on

class Split : public ImageTest {
 protected:
  /// The path of the one entry of an area.
  [[nodiscard]] std::string only(const std::string& area) const {
    return fmt::format("{}/images/{}/{}", store.root(), area,
                       store.entries("images/" + area).at(0));
  }

  [[nodiscard]] std::string format() const {
    return read_file(current_directory, store.root() + "/format");
  }

  [[nodiscard]] Outcome save() const { return hutch({"save", "test"}); }
};

class OddTars : public Split, public testing::WithParamInterface<OddImage> {
 protected:
  void expect_small_splits() const {
    EXPECT_THAT(store.entries("images/archives"), IsEmpty());
    std::size_t size = 0;
    for (const std::string& name : store.entries("images/splits")) {
      size += read_file(current_directory, store.root() + "/images/splits/" + name).size();
    }
    EXPECT_LT(size, GetParam().lost_content + 5000);
  }

  const Words layers = GetParam().layers();
  const TestImage image = TestImage::of(layers, {.compressor = "gzip"});
};

TEST_P(OddTars, AreSavedAsTheyCame) {
  load(image);
  expect_saved_layers(store, "test", layers);
  expect_small_splits();
}

TEST_P(OddTars, AreSavedAsTheyCameWithASingleId) {
  const Words single = {"unshare", "--user", "--map-root-user"};
  REQUIRE_HOST(run(single + Words{"true"}).status == 0, "needs user namespaces");
  must_run(single +
           store.command({"load", "-i", image.write_layout(host, "layout", "test:latest")}));
  expect_saved_layers(store, "test", layers, single);
}

TEST_P(OddTars, AreSavedAsTheyCameAfterAConversion) {
  load(image);
  revert_to_format_1(store, image, layers);
  expect_saved_layers(store, "test", layers);
  EXPECT_EQ(hutch({"prune"}).err, "");
  expect_saved_layers(store, "test", layers);
  expect_small_splits();
}

TEST_P(OddTars, AreCopiedFromAReadOnlyStore) {
  load(image);
  const TestStore own;
  own.must({"--image-store", store.root(), "tag", "test", "copy"});
  expect_saved_layers(own, "copy", layers);
}

// libarchive copies what lies across two chunks, and looks ahead.
TEST_P(OddTars, AreSplitAlikeInChunksOfAnySize) {
  for (const std::size_t step : {1, 511, 513, 4097}) {
    const TempDir work;
    std::vector<std::string> paths;
    for (const std::string& layer : layers) {
      paths.push_back(work.make_directory(std::to_string(paths.size())));
      const images::LayerStack stack = stack_of(paths);
      StringSource tar(layer, layer.size() > 100'000 ? std::max<std::size_t>(step, 97) : step);
      EXPECT_TRUE(joined(unpack_and_split(tar, stack), stack.top()) == layer) << step;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, OddTars, testing::ValuesIn(odd_images),
                         [](const auto& test) { return test.param.name; });

TEST_F(Split, LeavesNoTraceOfAReplacedFileInTheLayer) {
  load(TestImage::of({Layer()
                          .directory(".")
                          .modified({7, 0})
                          .file("a", "1")
                          .hard_link("b", "a")
                          .file("a", "2")
                          .tar()}));
  EXPECT_THAT(list_directory(open_directory(current_directory, only("layers"))),
              UnorderedElementsAre("a", "b"));
  EXPECT_EQ(try_status_of(current_directory, only("layers") + "/b")->st_nlink, 1);
  EXPECT_EQ(try_status_of(current_directory, only("layers"))->st_mtime, 7);
}

TEST_F(Split, ALayerOutlivesTheImageThatItWasCopiedFrom) {
  const Words layers = {Layer().file("b", "b").tar(), Layer().file("a", large).tar()};
  load(TestImage::of({layers[1]}), "first:1");
  load(TestImage::of(layers));
  store.must({"rmi", "first:1"});
  expect_saved_layers(store, "test", layers);
  store.must({"rmi", "test"});
  EXPECT_THAT(holdings(), IsEmpty());
}

// A pull downloads such a layer once, so its second use has no file to read. The store starts with
// the layer's size but not the layer, as a killed command can leave it.
TEST_F(Split, ALayerThatComesTwiceIsReadOnce) {
  const std::string same = Layer().file("a", "a").tar();
  load(TestImage::of({same}));
  must_run({"rm", "-r", only("records"), only("splits"), only("layers")});

  const TestImage twice = TestImage::of({same, same});
  const TempDir archive;
  archive.write("config", twice.config);
  archive.write("first", same);
  archive.write("manifest.json",
                R"([{"Config":"config","RepoTags":["twice:1"],"Layers":["first","absent"]}])");
  store.must({"load", "-i", archive.path()});
  expect_saved_layers(store, "twice:1", {same});
}

TEST_F(Split, ADamagedFileFailsTheSave) {
  load(image_saying("whole"));
  const std::string file = only("layers") + "/text";
  const auto fails_with = [](const std::string& cause) {
    return AllOf(Refuses("is damaged in the store (" + cause), Refuses("load the image again"));
  };
  must_run({"tee", file}, {.input = "WHOLE"});
  EXPECT_THAT(save(), fails_with("its files do not match its digest"));
  must_run({"truncate", "-s", "2", file});
  EXPECT_THAT(save(), fails_with("its file 'text' is cut short"));
  must_run({"rm", file});
  EXPECT_THAT(save(), fails_with("its file 'text' is missing"));
}

// This is what a layer could leave behind if it took over its writer.
TEST_F(Split, AHostileOneReadsNothingOutsideItsLayer) {
  const std::string secret = host.write("secret", "the host's secret");
  load(image_saying("x"));
  const std::string layer = only("layers");
  must_run({"ln", "-s", secret, layer + "/link"});
  must_run({"ln", "-s", host.path(), layer + "/directory"});
  must_run({"mkfifo", layer + "/fifo"});
  must_run({"mknod", layer + "/device", "c", "1", "5"});
  std::string up;
  std::string up_with_nuls;
  for (int level = 0; level < 20; ++level) {
    up += "../";
    up_with_nuls += std::string("..\0x/", 5);
  }
  for (const std::string& path :
       Words{secret, up + secret.substr(1), up_with_nuls + secret.substr(1), "link",
             "directory/secret", "fifo", "device", "", "."}) {
    std::string split;
    images::SplitWriter writer([&](std::string_view bytes) { split += bytes; });
    writer.select({path});
    writer.add_content({0, 17});
    writer.finish();
    must_run({"tee", only("splits")}, {.input = compressed("gzip", split)});
    EXPECT_THAT(save(), Refuses("is missing")) << path;
  }
}

TEST_F(Split, AHostileOneCannotMakeAnEndlessTar) {
  load(image_saying("x"));
  must_run({"truncate", "-s", "1G", only("layers") + "/text"});
  must_run({"tee", only("splits")}, {.input = std::string("f\0\4textc\0\x80\x80\x80\x80\4", 14)});
  EXPECT_THAT(save(), Refuses("its tar is too long"));
}

class Conversion : public Split {
 protected:
  void SetUp() override {
    Split::SetUp();
    if (!IsSkipped()) {
      load(image);
      revert_to_format_1(store, image, layers);
    }
  }

  const Words layers = {Layer().file("a", large).tar()};
  const TestImage image = TestImage::of(layers, {.compressor = "gzip"});
};

TEST_F(Conversion, ComesWithEachCommandThatAddsOrRemovesImages) {
  store.must({"tag", "test", "spare"});
  const std::string layout = image.write_layout(host, "again", "test:latest");
  for (const Words& command : std::vector<Words>{{"load", "-i", layout},
                                                 {"import", host.write("tar", layers[0])},
                                                 {"rmi", "spare"},
                                                 {"image", "prune", "-f"},
                                                 {"pull", "hutch:busybox"}}) {
    store.must(command);
    EXPECT_THAT(store.entries("images/archives"), IsEmpty()) << command[0];
    EXPECT_EQ(format(), "hutch-store 2\n");
    revert_to_format_1(store, image, layers);
  }
}

TEST_F(Conversion, ChangesNoReport) {
  const auto reports = [&] {
    return store.must({"system", "df"}) + store.must({"images", "--json"}) +
           store.must({"history", "test"});
  };
  const std::string before = reports();
  EXPECT_EQ(format(), "hutch-store 1\n");
  store.must({"prune"});
  EXPECT_EQ(reports(), before);
}

TEST_F(Conversion, KeepsTheContentOfADamagedFile) {
  must_run({"truncate", "-s", "300000", only("layers") + "/a"});
  store.must({"prune"});
  EXPECT_THAT(store.entries("images/archives"), IsEmpty());
  expect_saved_layers(store, "test", layers);
}

TEST_F(Conversion, LeavesADamagedArchiveAndGoesOn) {
  const std::string damaged = only("archives");
  const Words second = {Layer().file("b", "b").tar()};
  const TestStore donor;
  donor.must({"load", "-i", TestImage::of(second).write_layout(host, "second", "second:1")});
  store.must({"--image-store", donor.root(), "tag", "second:1", "second:1"});
  revert_to_format_1(store, TestImage::of(second), second);
  must_run({"truncate", "-s", "-9", damaged});

  EXPECT_THAT(hutch({"prune"}), Fails(0, "keeps its archive for now"));
  EXPECT_EQ(only("archives"), damaged);
  EXPECT_THAT(store.entries("images/splits"), ElementsAre(hex_of(second[0])));
  EXPECT_THAT(tree_of("test"), SizeIs(1));
}

// That job may be a `save` of the last release, which knows no splits.
TEST_F(Conversion, DeletesNoArchiveWhileAnotherJobIsUnderWay) {
  const Words again = {"load", "-i", image.write_layout(host, "again", "test:latest")};
  {
    const FileLock job = FileLock::acquire(
        open_directory(current_directory, store.root() + "/images"), FileLock::Mode::shared);
    store.must(again);
    EXPECT_THAT(store.entries("images/splits"), SizeIs(1));
    EXPECT_THAT(store.entries("images/archives"), SizeIs(1));
  }
  store.must(again);
  EXPECT_THAT(store.entries("images/archives"), IsEmpty());
}

}  // namespace
}  // namespace hutch::test
