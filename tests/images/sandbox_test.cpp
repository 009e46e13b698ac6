// Where images meet sandboxes: running, committing, and what removal must spare.

#include "base/text.hpp"
#include "tests/images/support/fixture.hpp"
#include "tests/images/support/podman.hpp"

namespace hutch::test {
namespace {

using testing::Key;

class Sandboxes : public ImageTest {
 protected:
  void load_on_busybox(const Layer& layer, const std::string& run_config = "{}") {
    load(TestImage::of({busybox_layer(), layer.tar()}, {.run_config = run_config}));
  }

  /// Leaves the stopped sandbox "box".
  void run_script(const std::string& script, const Words& flags = {}) const {
    store.must(Words{"run", "--name", "box"} + flags + Words{"test", "sh", "-ec", script});
  }
};

using Commit = Sandboxes;

TEST_F(Sandboxes, RunAndExportAnImageWithTheMostLayersAllowed) {
  Words layers = {busybox_layer()};
  while (layers.size() < 256) {
    layers.push_back(Layer().file("files/" + std::to_string(layers.size() % 200)).tar());
  }
  load(TestImage::of(layers));
  EXPECT_THAT(hutch({"run", "--name", "box", "test", "sh", "-c", "ls /files | wc -l"}),
              Prints("200\n"));

  must_run(Words{"prlimit", "--nofile=1024:"} +
           store.command({"export", "-o", host / "all.tar", "box"}));
  EXPECT_THAT(must_run({"tar", "-tf", host / "all.tar"}), HasSubstr("files/199"));
}

TEST_F(Sandboxes, NeedFewOfTheCallersDescriptorsToWalkManyLayers) {
  Words layers = {busybox_layer()};
  while (layers.size() < 256) {
    layers.push_back(Layer().file("a/b/c/d/" + std::to_string(layers.size())).tar());
  }
  load(TestImage::of(layers));
  const auto limited = [&](const Words& arguments) {
    return run(Words{"prlimit", "--nofile=1024:"} + store.command(arguments));
  };
  EXPECT_THAT(limited({"run", "--rm", "-v", "/a", "test", "sh", "-c", "ls /a/b/c/d | wc -l"}),
              Prints("255\n"));
  store.must({"run", "--name", "box", "test", "rm", "/a/b/c/d/7"});
  EXPECT_THAT(limited({"diff", "box"}), Prints(HasSubstr("D /a/b/c/d/7\n")));
}

TEST_F(Sandboxes, KeepTheirLayersFromRmiAndPruneEvenWhenStopped) {
  load_on_busybox(Layer().file("text", "kept"));
  store.must({"run", "--name", "box", "test", "cat", "/text"});
  EXPECT_THAT(hutch({"rmi", "test"}), Refuses("the sandbox 'box' uses it"));
  EXPECT_THAT(hutch({"prune", "-a"}), Prints(""));
  EXPECT_THAT(hutch({"rmi", "-f", "test"}), Prints("Untagged: test:latest\n"));
  EXPECT_THAT(hutch({"prune", "-a"}), Prints(""));

  store.must({"start", "box"});
  EXPECT_THAT(hutch({"wait", "box"}), Prints("0\n"));
  EXPECT_THAT(hutch({"logs", "box"}), Prints("keptkept"));
  store.must({"rm", "box"});
  store.must({"prune"});
  EXPECT_THAT(holdings(), IsEmpty());
}

TEST_F(Sandboxes, KeepTheirLayersEvenIfTheImagesRecordIsLost) {
  load_on_busybox(Layer().file("text", "kept"));
  store.must({"run", "-d", "--name", "box", "test", "sleep", "1000"});
  must_run({"rm", "-r", store.root() + "/images/records"});
  store.must({"prune"});
  store.must({"prune"});
  EXPECT_THAT(hutch({"exec", "box", "cat", "/text"}), Prints("kept"));
}

TEST_F(Commit, RecordsAdditionsChangesAndRemovals) {
  load_on_busybox(Layer()
                      .file("data/changed", "old")
                      .file("data/gone")
                      .file("data/emptied/old")
                      .file("data/moved/inside")
                      .file("data/ping")
                      .attribute("security.capability", net_raw_capability()));
  run_script(R"(cd /data; printf new >changed; rm -r gone emptied; mkdir emptied; mv moved renamed
                touch ping owned $(printf 'caf\351'); chown 1000:42 owned; chmod 4750 owned
                ln owned same; ln -s /nowhere link; mkfifo fifo)");
  const std::string id = store.must({"commit", "box", "new:1"});
  EXPECT_EQ(id_of("new:1"), id);
  EXPECT_EQ(
      describe_tree(MountedImage(store.root(), "new:1") / "data"),
      (Tree{{"caf\xe9", "file 644 0:0 ''"},
            {"changed", "file 644 0:0 'new'"},
            {"emptied", "dir 755 0:0"},
            {"fifo", "fifo 644 0:0"},
            {"link", "link 777 0:0 -> /nowhere"},
            {"owned", "file 4750 1000:42 ''"},
            {"ping", "file 644 0:0 '' security.capability=" + printable(net_raw_capability())},
            {"renamed", "dir 755 0:0"},
            {"renamed/inside", "file 644 0:0 ''"},
            {"same", "file 4750 1000:42 '' = owned"}}));
}

TEST_F(Commit, SkipsTheHolesOfSparseFiles) {
  load_on_busybox(Layer());
  run_script(
      R"sh(big=$(printf 'caf\351'); echo start >$big; echo middle | dd of=$big bs=1M seek=5000
                  truncate -s 10G $big hollow; truncate -s 1G last; echo end >>last)sh");
  store.must({"commit", "box", "new"});
  // This is the size of the tars, all of which was hashed.
  EXPECT_LT(JsonValue(store.must({"images", "--json", "new"})).integer("/0/size"), 8 << 20);
  EXPECT_LT(std::stoi(must_run({"du", "-sm", store.root() + "/images"})), 16);
  EXPECT_THAT(hutch({"run", "--rm", "new", "sh", "-c",
                     R"(stat -c %s caf* hollow last; head -c 6 caf*; tail -c 4 last
                        dd if=$(echo caf*) bs=1M skip=5000 count=1 | tr -d '\0')"}),
              Prints("10737418240\n10737418240\n1073741828\nstart\nend\nmiddle\n"));
}

TEST_F(Commit, RefusesASparseFileBeyondTheLimitAtOnce) {
  load_on_busybox(Layer());
  run_script("truncate -s 1000G huge");
  EXPECT_THAT(hutch({"commit", "box"}), Refuses("'huge', the files are larger than the limit"));
}

TEST_F(Commit, WritesSparseFilesThatPodmanReads) {
  REQUIRE_PROGRAM("podman");
  load_on_busybox(Layer());
  run_script("truncate -s 65M sparse; echo end >>sparse");
  store.must({"commit", "box", "example.com/new:1"});
  store.must({"save", "-o", host / "new.tar", "example.com/new:1"});
  const Podman podman;
  podman.must({"load", "-i", host / "new.tar"});
  must_run({"cmp", podman.must({"image", "mount", "example.com/new:1"}) + "/sparse",
            MountedImage(store.root(), "example.com/new:1") / "sparse"});
}

TEST_F(Commit, LeavesOutMountsAndWhatWasMadeForThem) {
  load_on_busybox(Layer());
  host.write("shared/secret", "x");
  run_script("touch /scratch/x", {"-v", host / "shared:/mnt/deep/shared", "--tmpfs", "/scratch"});
  store.must({"commit", "box", "new"});
  EXPECT_EQ(tree_of("new"), tree_of("test"));
}

TEST_F(Commit, WarnsOfAFileThatWouldActAsAWhiteout) {
  load_on_busybox(Layer().file("kept"));
  run_script("touch /.wh.kept");
  EXPECT_THAT(hutch({"commit", "box", "new"}).err, HasSubstr("'.wh.kept', so it was left out"));
  EXPECT_THAT(tree_of("new"), Contains(Key("kept")));
}

TEST_F(Commit, TakesNoFilesNameForTheSignatureOfACompressor) {
  load_on_busybox(Layer());
  run_script(R"sh(echo kept >"/$(printf 'P*M\030')")sh");
  store.must({"commit", "box", "new"});
  const Tree tree = tree_of("new");
  EXPECT_THAT(tree, Contains(Key("P*M\x18")));

  store.must({"save", "-o", host / "new.tar", "new"});
  store.must({"rmi", "new"});
  store.must({"load", "-i", host / "new.tar"});
  EXPECT_EQ(tree_of("new"), tree);
}

TEST_F(Commit, OfARunningSandboxKeepsItsSettingsAndLetsItGoOn) {
  load_on_busybox(Layer(), R"({"Env":["A=image"]})");
  store.must({"run", "-d", "--name", "box", "-e", "B=flag", "-w", "/tmp", "test", "sleep", "1000"});
  store.must({"exec", "box", "sh", "-c", "echo written >file"});
  store.must({"commit", "box", "new"});
  EXPECT_THAT(hutch({"exec", "box", "cat", "file"}), Prints("written\n"));
  EXPECT_THAT(hutch({"run", "--rm", "new", "sh", "-c", "echo $A,$B,$PWD; cat file"}),
              Prints("image,,/tmp\nwritten\n"));
}

TEST_F(Commit, OnAReadOnlyStoresImageNeedsThatStoreNoMore) {
  load_on_busybox(Layer().file("base", "1"));
  const TestStore second;
  second.must({"--image-store", store.root(), "run", "--name", "box", "test", "touch", "/added"});
  second.must({"commit", "box", "new"});
  second.must({"rm", "box"});
  store.must({"rmi", "test"});
  EXPECT_THAT(second.hutch({"run", "--rm", "new", "cat", "/base", "/added"}), Prints("1"));
}

TEST_F(Commit, MakesAnImageThatPodmanAndSkopeoAccept) {
  REQUIRE_PROGRAM("podman");
  REQUIRE_PROGRAM("skopeo");
  store.must({"run", "--name", "box", "hutch:busybox", "sh", "-ec",
              "rm -r /bin/vi /var; mkdir /var; echo new >/var/new; chown 5:6 /var/new"});
  store.must({"commit", "-m", "a change", "box", "example.com/new:1"});
  store.must({"save", "-o", host / "new.tar", "example.com/new:1"});

  const Podman podman;
  podman.must({"load", "-i", host / "new.tar"});
  EXPECT_EQ(podman.tree_of("example.com/new:1"), tree_of("example.com/new:1"));
  const JsonValue config(
      must_run({"skopeo", "inspect", "--config", "docker-archive:" + host / "new.tar"}));
  EXPECT_EQ(config.text("/history/1/comment"), "a change");
}

}  // namespace
}  // namespace hutch::test
