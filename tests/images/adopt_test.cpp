// An upper directory that is taken as a layer must be what unpacking that layer's tar gives.

#include "images/layer/adopt.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <filesystem>
#include <random>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/io.hpp"
#include "images/stream/decompress.hpp"
#include "images/trust_bundles.hpp"
#include "tests/images/support/fixture.hpp"

namespace hutch::test {
namespace {

using namespace images;

/// Adds the times, the link counts and the root, and leaves out what overlayfs hides of a whiteout.
Tree describe_layer(const std::string& directory) {
  Tree tree = describe_tree(directory);
  tree["."] = std::to_string(::listxattr(directory.c_str(), nullptr, 0));
  for (auto& [path, text] : tree) {
    const struct stat status =
        try_status_of(current_directory, fmt::format("{}/{}", directory, path)).value();
    text = S_ISCHR(status.st_mode) && status.st_rdev == 0
               ? "whiteout"
               : fmt::format("{} {:o} {} {}.{} {}", text, status.st_mode, status.st_uid,
                             status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_nlink);
  }
  return tree;
}

void mark(const std::string& path, const char* attribute, std::string_view value) {
  ASSERT_EQ(::setxattr(path.c_str(), attribute, value.data(), value.size(), 0), 0);
}

class Adopt : public ImageTest {
 protected:
  void SetUp() override {
    ImageTest::SetUp();
    if (IsSkipped()) {
      return;
    }
    REQUIRE_HOST(::setxattr(host.path().c_str(), "trusted.test", "", 0, 0) == 0,
                 "needs the host's root");
    StringSource tar(Layer()
                         .directory(".", 0751)
                         .modified({5, 0})
                         .file("etc/passwd", "root:x:0:0::/:/bin/sh\n")
                         .file("etc/ssl/cert.pem", "bundle\n")
                         .file("a/a/a", "1")
                         .file("a/b", "2")
                         .hard_link("a/c", "a/b")
                         .symlink("b", "a")
                         .file("c", "3")
                         .tar());
    unpack_and_split(tar, stack_of({lower}));
  }

  /// Runs `script` on an overlayfs like a sandbox's, and returns its upper directory.
  std::string change(const std::string& script) {
    const std::string name = std::to_string(++changes_);
    std::string upper = host.make_directory(name + "/upper");
    const Mount overlay(
        "overlay",
        fmt::format(
            "lowerdir={},upperdir={},workdir={},index=off,metacopy=off,redirect_dir=on,volatile",
            lower, upper, host.make_directory(name + "/work")));
    must_run({"sh", "-ec", "cd \"$0\"; " + script, overlay.path()});
    return upper;
  }

  /// Returns the layer's files, or `std::nullopt` if it must take the slow way.
  std::optional<Tree> adopt(const std::string& upper, const PackOptions& options = {}) {
    const Fd file = make_memory_file("split", {});
    const LayerStack stack = stack_of({lower, upper});
    const std::optional<IngestedLayer> layer = adopt_in_place(stack, options, file);
    if (!layer) {
      return std::nullopt;
    }
    FileSource compressed(duplicate(file));
    DecompressedSource split(compressed);
    const std::string tar = joined(read_all(split, SIZE_MAX), stack.top());
    EXPECT_EQ(digest_of(tar), layer->diff_id.text());
    EXPECT_EQ(tar.size(), layer->size);
    diff_id = layer->diff_id;

    const std::string unpacked = host.make_directory(std::to_string(changes_) + "/unpacked");
    StringSource source(tar);
    unpack_and_split(source, stack_of({lower, unpacked}));
    EXPECT_EQ(describe_layer(upper), describe_layer(unpacked));
    return describe_tree(upper);
  }

  const std::string lower = host.make_directory("lower");
  Digest diff_id;

 private:
  int changes_ = 0;
};

using testing::Key;
using testing::Optional;

TEST_F(Adopt, TakesEveryKindOfFile) {
  const std::string upper = change(R"(
      echo more >>a/b; ln a/b linked; ln -s a/b link; ln link link2; mkfifo fifo; mknod null c 1 3
      echo x >setuid; chown 5:6 setuid; chmod 6711 setuid; mkdir -m 0 closed; : >empty
      echo old >old; touch -d @-100.5 old; touch -d @9000000000.5 setuid; chmod 700 .
      touch c
      echo x >$(printf '\377%0200d' 0); echo x >holes; truncate -s 9M holes; echo y >>holes)");
  for (const char* name : {"user.kept", "trusted.gone", "user.overlay.gone"}) {
    mark(upper + "/c", name, "1");
  }
  mark(upper + "/c", "user.empty", "");
  const std::optional<Tree> files = adopt(upper);
  ASSERT_THAT(files, Optional(SizeIs(14)));
  EXPECT_EQ(files->at("c"), "file 644 0:0 '3' user.empty= user.kept=1");
}

TEST_F(Adopt, SplitsASparseEntry) {
  const std::string upper = change("truncate -s 1G big; echo x >>big; truncate -s 2G big none");
  const Fd file = make_memory_file("split", {});
  const LayerStack stack = stack_of({lower, upper});
  const IngestedLayer layer = adopt_in_place(stack, {}, file).value();
  ASSERT_LT(layer.size, 1 << 20);
  FileSource compressed(duplicate(file));
  DecompressedSource split(compressed);
  EXPECT_EQ(digest_of(joined(read_all(split, SIZE_MAX), stack.top())), layer.diff_id.text());
}

TEST_F(Adopt, KeepsOnlyTheWhiteoutsAndOpaqueDirectoriesThatHideSomething) {
  const std::string upper = change("rm -r a/a a/b c; mkdir a/a c new");
  must_run({"mknod", upper + "/nothing", "c", "0", "0"});
  EXPECT_THAT(adopt(upper),
              Optional(ElementsAre(Key("a"), Pair("a/a", HasSubstr("overlay.opaque=y")), Key("a/b"),
                                   Pair("c", "dir 755 0:0"), Pair("new", "dir 755 0:0"))));
}

TEST_F(Adopt, LeavesOutSocketsMountPointsAndExcludedTrees) {
  const std::string upper = change(R"(
      mkdir -p proc run/secrets .build/x; : >etc/hosts; : >run/secrets/key; : >a/hosts
      echo secret >.build/x/y; ln .build/x/y kept; chmod 700 a)");
  ASSERT_EQ(::mknod((upper + "/socket").c_str(), S_IFSOCK | 0600, 0), 0);
  const Exclusions exclusions{
      {{"proc"}, {"etc", "hosts"}, {"b", "hosts"}, {"run", "secrets", "key"}},
      {{".build"}, {"kept"}}};
  EXPECT_THAT(adopt(upper, {exclusions}), Optional(ElementsAre(Pair("a", "dir 700 0:0"))));
}

TEST_F(Adopt, GivesTheSameDigestForTheSameFilesUnderALatestTime) {
  adopt(change("mkdir d; echo 1 >d/x; echo 2 >d/y; touch -d @50 c"), {.latest_time = 100});
  const Digest first = diff_id;
  const std::string upper =
      change("touch -d @50.5 c; mkdir d; echo 2 >d/y; echo 1 >d/x; touch -d @200 d");
  adopt(upper, {.latest_time = 100});
  EXPECT_EQ(diff_id.text(), first.text());
  EXPECT_EQ(try_status_of(current_directory, upper + "/d")->st_mtime, 100);
  EXPECT_EQ(try_status_of(current_directory, upper + "/c")->st_mtime, 50);
}

TEST_F(Adopt, DeclinesWhatOnlyUnpackingGetsRight) {
  const std::string injected = host.write("injected", mark_as_injected("CA\n"));
  for (const std::string& script :
       Words{"mv a renamed", ": >.wh.name", "chown 70000 c", "echo u:x:70000:1::: >>etc/passwd",
             "cat " + injected + " >>etc/ssl/cert.pem"}) {
    EXPECT_EQ(adopt(change(script)), std::nullopt) << script;
  }
  const std::string marked = change("touch c");
  mark(marked + "/c", "user.a b", "1");
  EXPECT_EQ(adopt(marked), std::nullopt);
  const std::string upper = change("echo x >file");
  std::filesystem::create_hard_link(upper + "/file", host / "outside");
  EXPECT_EQ(adopt(upper), std::nullopt);
}

TEST_F(Adopt, RefusesAFileWhoseContentIsStillBelow) {
  const std::string upper = change("touch c");
  mark(upper + "/c", "trusted.overlay.metacopy", "");
  EXPECT_THROW(adopt(upper), Error);
}

TEST_F(Adopt, AgreesWithUnpackingAfterRandomChanges) {
  const Words verbs = {"mkdir -p",         "rm -rf",     "echo x >>", "chmod 2750",
                       "chown -h 3:4",     "ln -s ../a", "ln a/b",    "touch -h -d @9.5",
                       "truncate -s 5000", "cp -a a/a"};
  for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    std::string script = "set +e";
    for (int step = 0; step < 12; ++step) {
      script += "; " + verbs[random() % verbs.size()] + " .";
      for (auto depth = 1 + random() % 3; depth > 0; --depth) {
        script += {'/', "aabc"[random() % 4]};
      }
    }
    SCOPED_TRACE(script);
    EXPECT_TRUE(adopt(change(script + "; true")).has_value());
  }
}

}  // namespace
}  // namespace hutch::test
