// What layers mean, as the kernel's overlayfs shows the unpacked result.

#include <sys/sysmacros.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tests/images/support/fixture.hpp"

namespace hutch::test {
namespace {

using Layers = ImageTest;
using Whiteouts = ImageTest;
using HostileLayers = ImageTest;

constexpr const char* plain_directory = "dir 755 0:0";
constexpr const char* empty_file = "file 644 0:0 ''";

TEST_F(Layers, KeepTypesModesOwnersAndAttributes) {
  const Layer layer = Layer()
                          .directory("d", 02750)
                          .owner(7, 8)
                          .attribute("user.d", "1")
                          .file("d/setuid", "x", 04711)
                          .owner(1000, 3'000'000)
                          .file("d/plain", "y", 0)
                          .attribute("user.binary", std::string("a\0b", 3))
                          .symlink("d/link", "../nowhere")
                          .owner(5, 6)
                          .node("fifo", S_IFIFO | 0640)
                          .node("null", S_IFCHR | 0666, makedev(1, 3))
                          .hard_link("same", "d/setuid");
  EXPECT_EQ(stacked({layer}), (Tree{{"d", "dir 2750 7:8 user.d=1"},
                                    {"d/setuid", "file 4711 1000:3000000 'x'"},
                                    {"d/plain", "file 0 0:0 'y' user.binary=a\\x00b"},
                                    {"d/link", "link 777 5:6 -> ../nowhere"},
                                    {"fifo", "fifo 640 0:0"},
                                    {"null", "char 666 0:0 1,3"},
                                    {"same", "file 4711 1000:3000000 'x' = d/setuid"}}));
}

TEST_F(Layers, KeepTheTimesOfDirectoriesThatAreFilledLater) {
  load(TestImage::of({Layer()
                          .directory("a")
                          .modified({1000, 0})
                          .directory("b")
                          .modified({2000, 0})
                          .file("a/x")
                          .modified({3000, 0})
                          .file("b/deep/y")
                          .symlink("a/l", "x")
                          .modified({4000, 0})
                          .tar(),
                      Layer().file("a/z").tar()}));
  const MountedImage image(store.root(), "test");
  EXPECT_EQ(image.status("a").st_mtime, 1000);
  EXPECT_EQ(image.status("b").st_mtime, 2000);
  EXPECT_EQ(image.status("a/x").st_mtime, 3000);
  EXPECT_EQ(image.status("a/l").st_mtime, 4000);
}

TEST_F(Layers, KeepTheTimesAndModesOfNestedDirectoriesInAnyOrder) {
  load(TestImage::of({Layer()
                          .directory("a", 0555)
                          .modified({1000, 0})
                          .directory("a/b", 0)
                          .file("a/b/x")
                          .file("a/y")
                          .file("a/b/c/z")
                          .directory("a/b", 0777)
                          .modified({2000, 0})
                          .file("a/b/c/again")
                          .file("a/b/last")
                          .tar()}));
  const MountedImage image(store.root(), "test");
  EXPECT_EQ(image.status("a").st_mtime, 1000);
  EXPECT_EQ(image.status("a").st_mode, S_IFDIR | 0555U);
  EXPECT_EQ(image.status("a/b").st_mtime, 2000);
  EXPECT_EQ(image.status("a/b").st_mode, S_IFDIR | 0777U);
}

TEST_F(Layers, AnUnlistedParentKeepsItsLowerModeAndOwner) {
  EXPECT_EQ(stacked({Layer().directory("tmp", 01777).owner(3, 4).attribute("user.a", "b"),
                     Layer().file("other"), Layer().file("tmp/x").file("new/y")}),
            (Tree{{"tmp", "dir 1777 3:4 user.a=b"},
                  {"tmp/x", empty_file},
                  {"other", empty_file},
                  {"new", plain_directory},
                  {"new/y", empty_file}}));
}

TEST_F(Layers, ADirectoryListedAfterItsContentsTakesItsMetadata) {
  EXPECT_EQ(stacked({Layer().directory("d").attribute("user.old", "1"),
                     Layer().file("d/x").directory("d", 0700).owner(1, 2)}),
            (Tree{{"d", "dir 700 1:2"}, {"d/x", empty_file}}));
}

TEST_F(Layers, APathThroughALowerLinkLandsAtItsTarget) {
  EXPECT_EQ(stacked({Layer().directory("usr/lib", 0750).symlink("lib", "usr/lib"),
                     Layer().file("lib/x")}),
            (Tree{{"lib", "link 777 0:0 -> usr/lib"},
                  {"usr", plain_directory},
                  {"usr/lib", "dir 750 0:0"},
                  {"usr/lib/x", empty_file}}));
}

TEST_F(Layers, AHardLinkReachesAFileInALowerLayer) {
  EXPECT_EQ(stacked({Layer().file("a", "old", 0600).owner(1, 1), Layer().hard_link("b", "a")}),
            (Tree{{"a", "file 600 1:1 'old'"}, {"b", "file 600 1:1 'old' = a"}}));
}

TEST_F(Layers, AHardLinkChangesNoOtherImage) {
  const std::string base =
      Layer().file("one", "1").file("d/two", "2").hard_link("pair", "d/two").tar();
  load(TestImage::of({base}), "base:1");
  load(TestImage::of({base, Layer().hard_link("a", "one").hard_link("b", "pair").tar()}),
       "first:1");
  load(TestImage::of({base, Layer().hard_link("c", "one").hard_link("d/e", "one").tar()}),
       "second:1");
  const auto link_counts = [&](const std::string& name) {
    const MountedImage image(store.root(), name);
    return std::vector{image.status("one").st_nlink, image.status("d/two").st_nlink};
  };
  EXPECT_THAT(link_counts("base:1"), ElementsAre(1, 2));
  EXPECT_THAT(link_counts("first:1"), ElementsAre(2, 3));
  EXPECT_THAT(link_counts("second:1"), ElementsAre(3, 2));
}

TEST_F(Layers, AHardLinkToALowerFileSparesItNoWhiteout) {
  EXPECT_EQ(
      stacked({Layer().file("a", "x").attribute("user.a", "b").symlink("d/l", "a"),
               Layer().hard_link("b", "a").hard_link("c", "d/l").file(".wh.a").file(".wh.d")}),
      (Tree{{"b", "file 644 0:0 'x' user.a=b"}, {"c", "link 777 0:0 -> a"}}));
}

TEST_F(Layers, AHardLinkReplacesWhatIsAtItsPath) {
  EXPECT_EQ(stacked({Layer().file("b", "lower"), Layer()
                                                     .file("a", "new")
                                                     .file("c", "upper")
                                                     .file("d/x")
                                                     .hard_link("a", "a")
                                                     .hard_link("b", "a")
                                                     .hard_link("c", "./a")
                                                     .hard_link("d", "/a")}),
            (Tree{{"a", "file 644 0:0 'new'"},
                  {"b", "file 644 0:0 'new' = a"},
                  {"c", "file 644 0:0 'new' = a"},
                  {"d", "file 644 0:0 'new' = a"}}));
}

TEST_F(Layers, ReplacingAHardLinkLeavesItsLowerFileAlone) {
  EXPECT_EQ(stacked({Layer().file("a", "old"), Layer().hard_link("b", "a").file("b", "new", 0600)}),
            (Tree{{"a", "file 644 0:0 'old'"}, {"b", "file 600 0:0 'new'"}}));
}

TEST_F(Layers, AFileCapabilitySurvivesTheChangeOfOwner) {
  const std::string capability = net_raw_capability();
  EXPECT_EQ(stacked({Layer()
                         .file("ping", "", 0755)
                         .owner(9, 9)
                         .attribute("security.capability", capability)}),
            (Tree{{"ping", "file 755 9:9 '' security.capability=" + printable(capability)}}));
}

TEST_F(Layers, FilesDoNotInheritADefaultAcl) {
  // user::rwx, user:5:rwx, group::r-x, mask::rwx, other::r-x
  const std::string acl(
      "\2\0\0\0"
      "\1\0\7\0\xff\xff\xff\xff"
      "\2\0\7\0\5\0\0\0"
      "\4\0\5\0\xff\xff\xff\xff"
      "\x10\0\7\0\xff\xff\xff\xff"
      "\x20\0\5\0\xff\xff\xff\xff",
      44);
  EXPECT_EQ(stacked({Layer()
                         .directory("d")
                         .attribute("system.posix_acl_default", acl)
                         .file("d/x")
                         .directory("d/e")}),
            (Tree{{"d", "dir 755 0:0 system.posix_acl_default=" + printable(acl)},
                  {"d/x", empty_file},
                  {"d/e", plain_directory}}));
}

TEST_F(Layers, NamesKeepTheirBytesInAnyLocale) {
  const Words names = {"e\xcc\x81", "\xc3\xa9", "latin-\xe9", "new\nline", std::string(255, 'n')};
  Tree expected;
  for (const std::string& name : names) {
    host.write("rootfs/" + name, "");
    expected[name] = empty_file;
  }
  const RunOptions utf8{.environment = {"LC_ALL=C.UTF-8"}};
  for (const std::string format : {"pax", "gnu"}) {
    must_run({"tar", "--format=" + format, "-C", host / "rootfs", "-cf", host / "a.tar", "."},
             utf8);
    store.must({"import", host / "a.tar", format}, utf8);
    EXPECT_EQ(tree_of(format), expected) << format;
  }
}

TEST_F(Layers, ZerosAreStoredSparse) {
  constexpr off_t size = off_t{2} << 30;
  must_run({"truncate", "-s", std::to_string(size), host.write("rootfs/zeros", "start")});
  EXPECT_THAT(run(Words{"sh", "-c", R"(tar -C "$0" -c . | "$@")", host / "rootfs"} +
                  store.command({"import", "-", "zeros"})),
              Succeeds());
  EXPECT_EQ(MountedImage(store.root(), "zeros").status("zeros").st_size, size);
  EXPECT_LT(std::stoi(must_run({"du", "-sk", store.root()})), 1024);
}

TEST_F(Layers, ASparseEntryGetsItsHoles) {
  must_run({"dd", "of=" + host.write("rootfs/f", "start"), "bs=1", "seek=1M", "conv=notrunc"},
           {.input = "middle"});
  must_run({"truncate", "-s", "3M", host / "rootfs/f"});
  for (const std::string format : {"pax", "gnu"}) {
    must_run({"tar", "--sparse", "--format=" + format, "-C", host / "rootfs", "-cf", host / "a.tar",
              "f"});
    ASSERT_LT(host.read("a.tar").size(), 100'000U);
    store.must({"import", host / "a.tar", format});
    EXPECT_EQ(tree_of(format), describe_tree(host / "rootfs")) << format;
  }
}

TEST_F(Layers, ThereMayBe127) {
  std::vector<Layer> layers;
  Tree expected = {{"last", "file 644 0:0 '126'"}};
  for (int index = 0; index < 127; ++index) {
    layers.push_back(Layer().file("last", std::to_string(index)).file(std::to_string(index)));
    expected[std::to_string(index)] = empty_file;
  }
  EXPECT_EQ(stacked(layers), expected);
}

TEST_F(Layers, OneMayComeTwice) {
  const Layer twice = Layer().file("x", "twice");
  EXPECT_EQ(stacked({twice, Layer().file("x", "between"), twice, twice}),
            (Tree{{"x", "file 644 0:0 'twice'"}}));
}

TEST_F(Layers, MayBeEmptyOrLackTheirPadding) {
  const std::string unpadded = Layer().file("text", "abc").tar().substr(0, 512 + 3);
  for (const char* compressor : {"", "gzip"}) {
    load(TestImage::of({"", std::string(1024, '\0'), unpadded}, {.compressor = compressor}));
    EXPECT_EQ(tree_of("test"), tree_saying("abc"));
    store.must({"rmi", "test"});
  }
}

TEST_F(Layers, OwnersBeyondTheUserNamespaceAreSquashedWithOneWarning) {
  const Words as_single_id = {"unshare", "--user", "--map-root-user"};
  REQUIRE_HOST(run(as_single_id + Words{"true"}).status == 0, "needs user namespaces");
  const std::string tar = Layer().file("a", "", 04755).owner(70000, 0).file("b").owner(5, 5).tar();
  const Outcome outcome =
      run(as_single_id + store.command({"import", "-", "test"}), {.input = tar});
  EXPECT_THAT(outcome, Succeeds());
  EXPECT_THAT(split(trim(outcome.err), '\n'),
              ElementsAre(HasSubstr("lacks some of the image's owners")));
  EXPECT_EQ(tree_of("test"), (Tree{{"a", "file 755 0:0 ''"}, {"b", empty_file}}));
}

TEST_F(Whiteouts, HideFilesAndTrees) {
  EXPECT_EQ(stacked({Layer().file("a").file("d/x").file("kept"),
                     Layer().file(".wh.a").file(".wh.d").file(".wh.never")}),
            (Tree{{"kept", empty_file}}));
}

TEST_F(Whiteouts, AfterTheirSiblingsHideLowerLayersOnly) {
  EXPECT_EQ(stacked({Layer().file("f", "old").file("d/old"),
                     Layer().file("f", "new").file("d/new").file(".wh.f").file(".wh.d")}),
            (Tree{{"f", "file 644 0:0 'new'"}, {"d", plain_directory}, {"d/new", empty_file}}));
}

TEST_F(Whiteouts, AnOpaqueMarkerAfterItsSiblingsHidesLowerLayersOnly) {
  EXPECT_EQ(stacked({Layer().file("d/old").file("d/gone").file("d/sub/old").file("d/other/gone"),
                     Layer()
                         .file("d/sub/new")
                         .file("d/.wh.gone")
                         .file("d/other/.wh.gone")
                         .file("d/.wh..wh..opq")}),
            (Tree{{"d", plain_directory}, {"d/sub", plain_directory}, {"d/sub/new", empty_file}}));
}

TEST_F(Whiteouts, AnOpaqueMarkerWorksAtTheRoot) {
  EXPECT_EQ(stacked({Layer().file("a").file("d/old"), Layer().file("b"),
                     Layer().file("d/new").file(".wh..wh..opq")}),
            (Tree{{"d", plain_directory}, {"d/new", empty_file}}));
}

TEST_F(Whiteouts, ADirectoryMadeAgainStartsEmpty) {
  EXPECT_EQ(stacked({Layer().directory("a", 0700).file("a/old").file("b/old"),
                     Layer().file(".wh.a").file("a/new").file("b").directory("b")}),
            (Tree{{"a", plain_directory}, {"a/new", empty_file}, {"b", plain_directory}}));
}

TEST_F(Whiteouts, ThatHideNothingAreNotListed) {
  EXPECT_EQ(stacked({Layer().file("x"), Layer().directory("d").file("d/.wh.nothing")}),
            (Tree{{"x", empty_file}, {"d", plain_directory}}));
}

TEST_F(Whiteouts, BelowADirectoryThatBecameALinkSpareTheLinksTarget) {
  EXPECT_EQ(stacked({Layer().file("a/x").file("b/x"), Layer().symlink("a", "b").file("a/.wh.x")}),
            (Tree{{"a", "link 777 0:0 -> b"}, {"b", plain_directory}, {"b/x", empty_file}}));
}

TEST_F(HostileLayers, OverlaysOwnAttributesAreNeverActedOn) {
  EXPECT_EQ(stacked({Layer().file("d/old").file("secret/x"),
                     Layer()
                         .directory("d")
                         .attribute("trusted.overlay.opaque", "y")
                         .attribute("user.overlay.opaque", "y")
                         .directory("e")
                         .attribute("trusted.overlay.redirect", "/secret")
                         .file(".wh.secret")}),
            (Tree{{"d", plain_directory}, {"d/old", empty_file}, {"e", plain_directory}}));
}

TEST_F(HostileLayers, LinksLeadNoFurtherThanTheImagesRoot) {
  const std::string outside = host.make_directory("outside");
  host.write("outside/victim", "safe");
  const Tree before = describe_tree(outside);
  const Tree tree = stacked({Layer()
                                 .symlink("absolute", outside)
                                 .symlink("relative", "../../../../../../../../../.." + outside)
                                 .symlink("last", outside + "/victim")
                                 .file("last", "replaces the link"),
                             Layer()
                                 .file("absolute/.wh.victim")
                                 .file("relative/.wh..wh..opq")
                                 .file("absolute/a")
                                 .file("relative/b")});
  EXPECT_EQ(describe_tree(outside), before);
  EXPECT_THAT(tree, AllOf(Contains(Pair(outside.substr(1) + "/a", empty_file)),
                          Contains(Pair(outside.substr(1) + "/b", empty_file)),
                          Contains(Pair("last", "file 644 0:0 'replaces the link'"))));
}

TEST_F(HostileLayers, AreRefusedAndLeaveNothingBehind) {
  const std::string victim = host.write("victim", "safe");
  std::string deep;
  for (int level = 0; level < 300; ++level) {
    deep += "d/";
  }
  const std::vector<std::pair<Layer, std::string>> cases = {
      {Layer().file("../x"), "leads out of the root"},
      {Layer().file("a/../../x"), "leads out of the root"},
      {Layer().hard_link("x", "../../../../../.." + victim), "leads out of the root"},
      {Layer().hard_link("x", victim), "which is missing"},
      {Layer().symlink("l", host.path()).hard_link("x", "l/victim"), "which is missing"},
      {Layer().directory("d").hard_link("x", "d"), "which is a directory"},
      {Layer().file("d/.wh..."), "names no file"},
      {Layer().symlink(".", host.path()), "the root must be a directory"},
      {Layer().file("f").file("f/x"), "is not a directory"},
      {Layer().symlink("loop", "loop").file("loop/x"), "Too many levels of symbolic links"},
      {Layer().file("x").owner(0xffffffff, 0), "not a valid id"},
      {Layer().file(deep + "x"), "deeper than the limit of 256"}};
  for (const auto& [layer, cause] : cases) {
    EXPECT_THAT(try_load(TestImage::of({Layer().file("good").tar(), layer.tar()})), Refuses(cause));
    EXPECT_THAT(holdings(), IsEmpty()) << cause;
  }
  EXPECT_EQ(try_status_of(current_directory, victim)->st_nlink, 1U);
}

TEST_F(HostileLayers, AHugeFileIsRefusedByItsHeader) {
  must_run({"truncate", "-s", "300G", host.write("rootfs/huge", "")});
  must_run({"tar", "--sparse", "-C", host / "rootfs", "-cf", host / "a.tar", "huge"});
  EXPECT_THAT(hutch({"import", host / "a.tar"}), Refuses("larger than the limit of 256 GiB"));
  EXPECT_THAT(holdings(), IsEmpty());
}

}  // namespace
}  // namespace hutch::test
