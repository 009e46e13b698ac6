// What `save` writes, as Hutch and other tools read it.

#include "tests/images/support/fixture.hpp"
#include "tests/images/support/podman.hpp"

namespace hutch::test {
namespace {

class Save : public ImageTest {
 protected:
  void SetUp() override {
    ImageTest::SetUp();
    if (IsSkipped()) {
      return;
    }
    REQUIRE_PROGRAM("zstd");
    image = TestImage::of({Layer().file("a", "1").file("gone").tar(),
                           Layer().file("b", "2", 04755).owner(5, 6).file(".wh.gone").tar()},
                          {.compressor = "zstd", .run_config = R"({"Cmd":["run"]})"});
    load(image, "example.com/app:1");
  }

  std::string saved(const Words& images = {"example.com/app:1"}) const {
    store.must(Words{"save", "-o", host / "saved.tar"} + images);
    return host / "saved.tar";
  }

  TestImage image;
};

TEST_F(Save, KeepsIdsNamesAndFiles) {
  load(image_saying("other"), "other:1");
  store.must({"tag", "other:1", "other:2"});
  const TestStore second;
  EXPECT_THAT(second.hutch({"load", "-i", saved({"example.com/app:1", "other:1", "other:2"})}),
              Succeeds());
  EXPECT_EQ(second.must({"images", "--json"}), store.must({"images", "--json"}));
  EXPECT_EQ(MountedImage(second.root(), image.id()).tree(), tree_of(image.id()));
}

TEST_F(Save, WritesTheSameBytesToAFileAndToStdout) {
  saved();
  EXPECT_THAT(hutch({"save", "example.com/app:1"}), Prints(host.read("saved.tar")));
}

TEST_F(Save, IsReadBySkopeoAsEitherKindOfArchive) {
  REQUIRE_PROGRAM("skopeo");
  REQUIRE_PROGRAM("umoci");
  for (const std::string transport : {"oci-archive", "docker-archive"}) {
    const std::string copy = host / (transport + ":copy");
    must_run({"skopeo", "--insecure-policy", "copy", transport + ":" + saved(), "oci:" + copy});
    must_run({"umoci", "unpack", "--image", copy, host / (transport + "-bundle")});
    EXPECT_EQ(describe_tree(host / (transport + "-bundle/rootfs")), tree_of(image.id()));
  }
}

TEST_F(Save, IsReadByPodmanWhoseArchiveWeRead) {
  REQUIRE_PROGRAM("podman");
  const Podman podman;
  podman.must({"load", "-i", saved()});
  EXPECT_EQ("sha256:" + podman.must({"image", "inspect", "--format={{.Id}}", "example.com/app:1"}),
            image.id());
  EXPECT_EQ(podman.tree_of("example.com/app:1"), tree_of(image.id()));

  podman.must({"save", "-o", host / "podman.tar", "example.com/app:1"});
  const TestStore second;
  second.must({"load", "-i", host / "podman.tar"});
  EXPECT_EQ(MountedImage(second.root(), "example.com/app:1").tree(), tree_of(image.id()));
}

TEST_F(Save, LeavesTheOldFileIfTheStoreIsDamaged) {
  host.write("saved.tar", "old");
  const std::string split = "/images/splits/" + store.entries("images/splits").at(0);
  must_run({"truncate", "-s", "-9", store.root() + split});
  EXPECT_THAT(hutch({"save", "-o", host / "saved.tar", image.id()}), Refuses("damaged"));
  EXPECT_EQ(host.read("saved.tar"), "old");
}

TEST_F(Save, ReportsAFullDestination) {
  EXPECT_THAT(hutch({"save", "-o", "/dev/full", image.id()}), Refuses("No space left on device"));
}

}  // namespace
}  // namespace hutch::test
