// Names, sharing and removal, and the store under crashes, races and a full disk.

#include <sys/statvfs.h>

#include <list>

#include "tests/images/support/fixture.hpp"

namespace hutch::test {
namespace {

class Store : public ImageTest {
 protected:
  /// The path of the only file in an area.
  [[nodiscard]] std::string file_in(const std::string& area) const {
    return store.root() + "/images/" + area + "/" + store.entries("images/" + area).at(0);
  }
};

TestImage on_shared_base(const std::string& text) {
  return TestImage::of({Layer().file("base").tar(), Layer().file("text", text).tar()});
}

TEST_F(Store, ListsAndFiltersImages) {
  load(image_saying("1"), "app:1");
  load(image_saying("2"), "example.com:5000/app:2");
  const std::string brief = hex_of(image_saying("1").config).substr(0, 12);
  EXPECT_THAT(hutch({"images"}),
              Prints(AllOf(testing::ContainsRegex("\napp +1 +" + brief + " +N/A +2.05kB\n"),
                           testing::ContainsRegex("\nexample.com:5000/app +2 "))));
  EXPECT_THAT(hutch({"images", "-q", "app"}), Prints(brief + "\n"));
  EXPECT_THAT(hutch({"images", "-q", "app:latest"}), Prints(""));
}

TEST_F(Store, ListsTheNewestFirstWhateverItsTimeZone) {
  load(image_saying("1", {.created = "2024-05-01T12:00:00+09:00"}), "oldest:1");
  load(image_saying("2", {.created = "2024-05-01T08:00:00Z"}), "middle:1");
  load(image_saying("3", {.created = "2024-05-01T08:00:00.5Z"}), "newest:1");
  EXPECT_THAT(hutch({"images", "--format", "{{.Repository}}"}), Prints("newest\nmiddle\noldest\n"));
}

TEST_F(Store, RemovesAnImageWithItsLastName) {
  const TestImage image = image_saying("x");
  load(image, "a:1");
  store.must({"tag", hex_of(image.config).substr(0, 6), "b"});
  EXPECT_THAT(hutch({"rmi", image.id()}), Refuses("use --force"));
  EXPECT_THAT(hutch({"rmi", "a:1"}), Prints("Untagged: a:1\n"));
  EXPECT_EQ(tree_of("b"), tree_saying("x"));
  EXPECT_THAT(hutch({"rmi", "b"}), Prints("Untagged: b:latest\nDeleted: " + image.id() + "\n"));
  EXPECT_THAT(holdings(), IsEmpty());
  EXPECT_THAT(hutch({"rmi", "b"}), Refuses("has no image 'b'"));
}

TEST_F(Store, KeepsASharedLayerOnceAndUntilItsLastImageGoes) {
  load(on_shared_base("a"), "a:1");
  load(on_shared_base("b"), "b:1");
  EXPECT_THAT(store.entries("images/layers"), SizeIs(3));
  store.must({"rmi", "a:1"});
  EXPECT_THAT(store.entries("images/layers"), SizeIs(2));
  EXPECT_THAT(tree_of("b:1"), SizeIs(2));
}

TEST_F(Store, PrunesImagesThatLostTheirName) {
  load(image_saying("old"));
  load(image_saying("new"));
  EXPECT_THAT(hutch({"prune"}), Prints("Deleted: " + image_saying("old").id() + "\n"));
  EXPECT_EQ(tree_of("test"), tree_saying("new"));
  store.must({"prune", "-a"});
  EXPECT_THAT(holdings(), IsEmpty());
}

TEST_F(Store, ReadsButNeverChangesAReadOnlyStore) {
  load(on_shared_base("a"), "a:1");
  const Words before = holdings();
  const TestStore second({"--image-store", store.root()});
  EXPECT_TRUE(JsonValue(second.must({"images", "--json"})).flag("/0/read_only"));
  EXPECT_THAT(second.hutch({"rmi", "a:1"}), Refuses("read-only store"));
  EXPECT_THAT(second.hutch({"save", "-o", host / "a.tar", "a:1"}), Succeeds());
  second.must({"prune", "-a"});
  EXPECT_EQ(holdings(), before);
}

TEST_F(Store, ATagOfAReadOnlyStoresImageNeedsThatStoreNoMore) {
  load(on_shared_base("a"), "a:1");
  const TestStore second;
  second.must({"--image-store", store.root(), "tag", "a:1", "mine:1"});
  const Tree tree = tree_of("a:1");
  store.must({"rmi", "a:1"});
  ASSERT_THAT(second.hutch({"save", "-o", host / "a.tar", "mine:1"}), Succeeds());
  EXPECT_EQ(MountedImage(second.root(), "mine:1").tree(), tree);
}

TEST_F(Store, ANameWithoutItsImageIsNotPulledButCanBeRemoved) {
  load(image_saying("x"), "localhost:1/mine:1");
  must_run({"rm", file_in("records")});
  EXPECT_THAT(hutch({"run", "localhost:1/mine:1"}), Refuses("pass the --image-store that has it"));
  EXPECT_THAT(hutch({"rmi", "localhost:1/mine:1"}), Prints("Untagged: localhost:1/mine:1\n"));
  EXPECT_THAT(holdings(), IsEmpty());
}

TEST_F(Store, RemovesByAPrefixOnlyFromTwelveDigits) {
  load(image_saying("x"));
  const std::string hex = hex_of(image_saying("x").config);
  for (const std::size_t digits : {4, 11}) {
    EXPECT_THAT(hutch({"rmi", "-f", hex.substr(0, digits)}), Refuses("say " + hex.substr(0, 12)));
  }
  EXPECT_EQ(tree_of("test"), tree_saying("x"));
  EXPECT_THAT(hutch({"rmi", hex.substr(0, 12)}), Succeeds());
  EXPECT_THAT(holdings(), IsEmpty());
}

TEST_F(Store, ADamagedRecordKeepsItsLayersAndHindersNoOtherImage) {
  load(on_shared_base("a"), "a:1");
  const std::string record = file_in("records");
  const Words before = holdings();
  for (const std::string content : {"", R"({"id":"sha)", "{}"}) {
    SCOPED_TRACE(content);
    load(on_shared_base("b"), "b:1");
    must_run({"tee", record}, {.input = content});
    EXPECT_THAT(hutch({"images"}), Prints(AllOf(testing::ContainsRegex("\na +1 [^\n]* damaged\n"),
                                                testing::ContainsRegex("\nb +1 [^\n]*kB\n"))));
    EXPECT_THAT(hutch({"run", "a:1"}), Refuses("is damaged; pull or load it again"));
    EXPECT_THAT(hutch({"save", "-o", host / "a.tar", "a:1"}), Refuses("is damaged"));
    EXPECT_THAT(hutch({"rmi", "b:1"}), Succeeds());
    EXPECT_THAT(holdings(), testing::IsSupersetOf(before));

    load(on_shared_base("a"), "a:1");
    store.must({"prune"});
    EXPECT_EQ(holdings(), before);
  }
  must_run({"tee", record});
  store.must({"rmi", "a:1"});
  EXPECT_THAT(holdings(), IsEmpty());
}

TEST_F(Store, ADamagedNameDoesNotGetItsImagePruned) {
  load(image_saying("a"), "a:1");
  must_run({"truncate", "-s", "-3", file_in("names")});
  load(image_saying("b"), "b:1");
  EXPECT_THAT(names(), ElementsAre("docker.io/library/b:1"));
  EXPECT_THAT(hutch({"prune"}), Refuses("may be the name of any image"));
  EXPECT_THAT(hutch({"rmi", "b:1"}), Succeeds());
  store.must({"tag", image_saying("a").id(), "a:1"});
  EXPECT_THAT(hutch({"prune"}), Prints(""));
}

TEST_F(Store, LoadingAgainMendsADamagedConfigOrSize) {
  load(image_saying("x"));
  must_run({"tee", file_in("configs"), file_in("sizes")});
  load(image_saying("x"));
  EXPECT_THAT(hutch({"save", "-o", host / "a.tar", "test"}), Succeeds());
}

// Each start takes the lock too, and freeing gigabytes takes seconds.
TEST_F(Store, DeletesLayersAndSplitsOnlyAfterItHasUnlocked) {
  REQUIRE_PROGRAM("strace");
  load(image_saying("x"));
  must_run(Words{"strace", "-y", "-o", host / "calls", "-e", "trace=flock,unlinkat"} +
           store.command({"rmi", "test"}));
  const std::string calls = host.read("calls");
  const std::size_t unlocked = calls.find("/images>, LOCK_UN");
  ASSERT_NE(unlocked, std::string::npos) << calls;
  for (const char* area : {"/images/splits>", "/images/layers>"}) {
    EXPECT_THAT(calls.substr(0, unlocked), Not(HasSubstr(area)));
    EXPECT_THAT(calls.substr(unlocked), HasSubstr(area));
  }
}

TEST_F(Store, ServesLoadsAndRemovalsAtOnce) {
  const std::string script =
      R"(for i in 1 2 3 4 5; do "$@" load -i "$0" -t "n$$" && "$@" save "n$$" >/dev/null &&
         "$@" rmi "n$$" && "$@" prune || exit; done; "$@" load -i "$0")";
  std::list<Subprocess> users;
  for (const std::string name : {"a", "a", "b", "c"}) {
    const std::string layout =
        on_shared_base(name).write_layout(host, std::to_string(users.size()), name + ":1");
    users.emplace_back(Words{"sh", "-c", script, layout} + store.command({}));
  }
  for (Subprocess& user : users) {
    EXPECT_THAT(user.finish(), Succeeds());
  }
  for (const std::string name : {"a", "b", "c"}) {
    EXPECT_EQ(tree_of(name + ":1"),
              (Tree{{"base", "file 644 0:0 ''"}, {"text", "file 644 0:0 '" + name + "'"}}));
  }
  EXPECT_THAT(store.entries("images/layers"), SizeIs(4));
  EXPECT_THAT(store.entries("images/scratch"), IsEmpty());
}

// strace kills the job at the Nth call of one kind, for each N, so every step of publishing is hit.
TEST_F(Store, SurvivesAKillAtEachStepOfAddingAnImage) {
  REQUIRE_PROGRAM("strace");
  const std::string layout = on_shared_base("a").write_layout(host, "layout", "a:1");
  load(image_saying("earlier"), "earlier:1");
  const Words before = holdings();
  int kills = 0;
  for (const std::string call : {"renameat", "renameat2", "fsync"}) {
    for (int count = 1;; ++count, ++kills) {
      const std::string injection = "inject=" + call + ":signal=KILL:when=" + std::to_string(count);
      SCOPED_TRACE(injection);
      const Outcome outcome = run(Words{"strace", "-f", "-o", "/dev/null", "-e", injection} +
                                  store.command({"load", "-i", layout}));
      if (outcome.status != 0) {
        ASSERT_THAT(outcome, Refuses("crashed or was killed"));
        if (names().size() == 1) {
          store.must({"load", "-i", layout});
        }
      }
      ASSERT_THAT(tree_of("a:1"), SizeIs(2));
      store.must({"save", "-o", host / "a.tar", "a:1"});
      store.must({"rmi", "a:1"});
      ASSERT_EQ(holdings(), before);
      if (outcome.status == 0) {
        break;
      }
    }
  }
  EXPECT_GE(kills, 15);
}

TEST_F(Store, ClearsAwayWhatADeadWorkerLeft) {
  load(image_saying("first"));
  must_run({"mkdir", "-p", store.root() + "/images/scratch/abandoned/layers/half"});
  load(image_saying("second"));
  EXPECT_THAT(store.entries("images/scratch"), IsEmpty());
}

TEST_F(Store, AFullDiskGivesAClearErrorAndLosesNothing) {
  const Mount disk("tmpfs", "size=4m,mode=700");
  struct statvfs space {};
  ASSERT_EQ(::statvfs(disk.path().c_str(), &space), 0);
  ASSERT_EQ(space.f_blocks * space.f_frsize, 4U << 20);
  const auto on_disk = [&](const Words& arguments, const std::string& input = {}) {
    return run(Words{built_file("bin/hutch"), "--root", disk.path()} + arguments, {.input = input});
  };
  ASSERT_THAT(on_disk({"import", "-", "app"}, Layer().file("text", "kept").tar()), Succeeds());
  const Tree before = describe_tree(disk.path());

  EXPECT_THAT(on_disk({"import", "-", "app"}, Layer().file("big", random_bytes(5 << 20)).tar()),
              Refuses("No space left on device; make room"));
  EXPECT_EQ(describe_tree(disk.path()), before);

  ASSERT_NE(run({"dd", "if=/dev/zero", "of=" + disk.path() + "/filler", "bs=1M", "count=5"}).status,
            0);
  EXPECT_THAT(on_disk({"rmi", "app"}), Succeeds());
}

}  // namespace
}  // namespace hutch::test
