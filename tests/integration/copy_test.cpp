#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

/// Lists the current directory's tree, in a form that is the same on the host and inside.
const std::string describe_tree = R"sh(
  export LC_ALL=C
  find . -mindepth 1 | sort | while read -r path; do
    if [ -L "$path" ]; then echo "$path -> $(readlink "$path")"
    elif [ -d "$path" ]; then stat -c '%n %a %Y' "$path"
    else stat -c '%n %a %Y %s' "$path"; md5sum <"$path"
    fi
  done)sh";

class Copy : public SandboxTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    start({"--name", "box"});
  }

  [[nodiscard]] Outcome cp(const std::string& from, const std::string& to) const {
    return hutch({"cp", from, to});
  }

  [[nodiscard]] Outcome cat(const std::string& path) const { return exec("box", {"cat", path}); }
};

TEST_F(Copy, ATreeSurvivesTheRoundTrip) {
  host.write("tree/binary", noise(3 * mebibyte), 0640);
  host.write("tree/empty", "");
  host.write("tree/sub dir/é \xff.sh", "#!/bin/sh\n", 0755);
  host.write("tree/" + std::string(200, 'n') + "/" + std::string(200, 'm'), "long");
  host.make_directory("tree/private", 0700);
  host.make_link("tree/relative", "binary");
  host.make_link("tree/dangling", "/no/such/file");
  must_run(sh("cd \"$0\"; find . ! -type l -exec touch -d 2001-02-03 {} +") + Words{host / "tree"});
  const auto describe = [&](const std::string& directory) {
    return must_run(sh("cd \"$0\";" + describe_tree) + Words{host / directory});
  };
  ASSERT_THAT(describe("tree"), HasSubstr("./dangling -> /no/such/file"));

  EXPECT_THAT(cp(host / "tree", "box:/tmp"), Prints(""));
  EXPECT_EQ(prepare("box", "cd /tmp/tree;" + describe_tree), describe("tree"));
  EXPECT_THAT(cp("box:/tmp/tree", host / "back"), Prints(""));
  EXPECT_EQ(describe("back"), describe("tree"));
}

TEST_F(Copy, AFileLandsAsDockerPutsIt) {
  const std::string file = host.write("a:b", "one");
  EXPECT_THAT(cp(file, "box:/tmp"), Succeeds());
  EXPECT_THAT(cp(file, "box:tmp/renamed"), Succeeds());
  EXPECT_THAT(cp(file, "box:/home/app/notes"), Succeeds());
  EXPECT_THAT(exec("box", {"cat", "/tmp/a:b", "/tmp/renamed", "/home/app/notes"}),
              Prints("oneoneone"));
  EXPECT_THAT(cp(file, "box:/absent/"), Fails(125, "/absent"));
  EXPECT_THAT(cp(file, "box:/absent/file"), Fails(125, "/absent"));

  EXPECT_THAT(cp("box:/tmp/a:b", host.make_directory("out")), Succeeds());
  EXPECT_EQ(host.read("out/a:b"), "one");
  EXPECT_THAT(cp("box:/tmp/a:b", host / "absent/"), Fails(125, "absent"));
}

TEST_F(Copy, ADirectoryLandsAsDockerPutsIt) {
  host.write("dir/file", "new");
  prepare("box", "mkdir /tmp/into /tmp/merged; echo old | tee /tmp/merged/file /tmp/merged/kept");
  EXPECT_THAT(cp(host / "dir", "box:/tmp/renamed"), Succeeds());
  EXPECT_THAT(cp(host / "dir", "box:/tmp/into"), Succeeds());
  EXPECT_THAT(cp(host / "dir/.", "box:/tmp/merged"), Succeeds());
  EXPECT_THAT(exec("box", sh("cd /tmp; cat renamed/file into/dir/file merged/file merged/kept")),
              Prints("newnewnewold\n"));
  EXPECT_THAT(cp(host / "dir", "box:/etc/passwd"), Fails(125, "/etc/passwd"));

  EXPECT_THAT(cp("box:/tmp/merged/.", host / "dir"), Succeeds());
  EXPECT_EQ(host.read("dir/kept"), "old\n");
}

TEST_F(Copy, HardLinksAndHolesStayWhatTheyAre) {
  prepare("box",
          "mkdir /tree; cd /tree; truncate -s 64M sparse; echo end >>sparse; ln sparse twin");
  EXPECT_THAT(cp("box:/tree", host.path()), Succeeds());
  EXPECT_THAT(cp(host / "tree", "box:/opt"), Succeeds());
  const Words check =
      sh("cd $0; test sparse -ef twin && test $(stat -c %b twin) -lt 4096 && wc -c <twin");
  EXPECT_THAT(run(check + Words{host / "tree"}), Prints("67108868\n"));
  EXPECT_THAT(exec("box", check + Words{"/opt/tree"}), Prints("67108868\n"));
}

TEST_F(Copy, ASourceThatIsALinkIsFollowedOnlyWhenAsked) {
  prepare("box", "ln -s /home/app/notes /link");
  EXPECT_THAT(cp("box:/link", host / "plain"), Succeeds());
  EXPECT_THAT(run({"readlink", host / "plain"}), Prints("/home/app/notes\n"));
  EXPECT_THAT(hutch({"cp", "-L", "box:/link", host / "followed"}), Succeeds());
  EXPECT_EQ(host.read("followed"), "from the image\n");
}

TEST_F(Copy, ReadsWhatTheSandboxsUserCouldNot) {
  REQUIRE_MANY_IDS();
  const std::string id = start({"-u", "1234", "--cap-drop", "ALL"});
  EXPECT_THAT(cp(id + ":/home/app/notes", host.path()), Succeeds());
  EXPECT_EQ(host.read("notes"), "from the image\n");
}

TEST_F(Copy, RefusesATreeWithoutEnd) {
  prepare("box", "mkdir -p /tree/$(printf 'd/%.0s' $(seq 600))");
  EXPECT_THAT(cp("box:/tree", host.path()), Fails(125, "deep"));
}

TEST_F(Copy, ADashIsATarStream) {
  host.write("dir/file", "streamed");
  const Outcome archive = run({"tar", "-c", "-C", host.path(), "dir"});
  EXPECT_THAT(hutch({"cp", "-", "box:/tmp"}, {.input = archive.out}), Succeeds());
  EXPECT_THAT(cat("/tmp/dir/file"), Prints("streamed"));

  const Outcome copy = cp("box:/tmp/dir", "-");
  EXPECT_THAT(run({"tar", "-xO", "dir/file"}, {.input = copy.out}), Prints("streamed"));
}

TEST_F(Copy, ATarMayNameADirectoryBeforeOrAfterItsContent) {
  for (const char* name : {"early", "late"}) {
    host.make_directory(name, 0700);
    host.write(std::string(name) + "/file", "");
  }
  const Outcome archive = run({"tar", "-c", "--no-recursion", "-C", host.path(), "early",
                               "late/file", "early/file", "late"});
  EXPECT_THAT(hutch({"cp", "-", "box:/tmp"}, {.input = archive.out}), Succeeds());
  EXPECT_THAT(exec("box", {"stat", "-c", "%a", "/tmp/early", "/tmp/late"}), Prints("700\n700\n"));
}

TEST_F(Copy, NamesWhatIsWrong) {
  EXPECT_THAT(cp(host / "absent", "box:/tmp"), Fails(125, "absent"));
  EXPECT_THAT(cp("box:/absent", host / "out"), Fails(125, "/absent"));
  EXPECT_FALSE(host.has("out"));
  EXPECT_THAT(cp(host.path(), host / "out"), Exits(125));
  EXPECT_THAT(cp("box:/etc", "box:/tmp"), Exits(125));
}

TEST_F(Copy, SeesTmpfsAndBindMounts) {
  const std::string id = start({"--tmpfs", "/mem", "-v", host.make_directory("shared") + ":/data"});
  const std::string file = host.write("file", "content");
  EXPECT_THAT(cp(file, id + ":/mem"), Succeeds());
  EXPECT_THAT(cp(file, id + ":/data"), Succeeds());
  EXPECT_THAT(exec(id, {"cat", "/mem/file"}), Prints("content"));
  EXPECT_EQ(host.read("shared/file"), "content");
  EXPECT_THAT(cp(id + ":/mem/file", host / "back"), Succeeds());
  EXPECT_EQ(host.read("back"), "content");
}

TEST_F(Copy, RespectsReadOnlyMounts) {
  const std::string id = start({"--read-only", "-v", host.make_directory("shared") + ":/data:ro"});
  const std::string file = host.write("file", "");
  EXPECT_THAT(cp(file, id + ":/tmp"), Fails(125, "Read-only"));
  EXPECT_THAT(cp(file, id + ":/data"), Fails(125, "Read-only"));
  EXPECT_FALSE(host.has("shared/file"));
}

TEST_F(Copy, WorksOnStoppedAndPausedSandboxes) {
  REQUIRE_CGROUPS();
  for (const auto& [halt, resume] : {std::pair("pause", "unpause"), std::pair("stop", "start")}) {
    const std::string name = halt;
    prepare("box", "echo before " + name + " >/tmp/inside");
    store.must({halt, "box"});
    EXPECT_THAT(cp("box:/tmp/inside", host / name), Succeeds());
    EXPECT_EQ(host.read(name), "before " + name + "\n");
    EXPECT_THAT(cp(host / name, "box:/opt"), Succeeds());
    store.must({resume, "box"});
    EXPECT_THAT(exec("box", sh("cat $0; stat -c %u $0") + Words{"/opt/" + name}),
                Prints("before " + name + "\n0\n"));
  }
}

TEST_F(Copy, WhatGoesInBelongsToTheSandboxsUser) {
  REQUIRE_HOST_ROOT("give its files away");
  host.write("dir/file", "");
  must_run({"chown", "-R", "4321:4321", host / "dir"});
  for (const auto& [user, owners] :
       {std::pair("root", "0:0\n0:0\n"), std::pair("app", "1000:1000\n1000:1000\n")}) {
    const std::string id = start({"-u", user});
    EXPECT_THAT(cp(host / "dir", id + ":/opt"), Succeeds());
    EXPECT_THAT(exec(id, {"stat", "-c", "%u:%g", "/opt/dir", "/opt/dir/file"}), Prints(owners));
  }
}

TEST_F(Copy, WhatComesOutBelongsToTheCallerAndHasNoPrivilege) {
  REQUIRE_HOST_ROOT("make a device node");
  const std::string id = start({"--userns", "host", "--cap-add", "MKNOD"});
  prepare(id, "cd /home/app; chmod 6755 notes; mknod node c 1 3");
  EXPECT_THAT(cp(id + ":/home/app", host.path()), Succeeds());
  EXPECT_THAT(run({"stat", "-c", "%u:%g %a", host / "app", host / "app/notes"}),
              Prints("0:0 755\n0:0 755\n"));
  EXPECT_FALSE(host.has("app/node"));
}

TEST_F(Copy, AFifoDoesNotStallIt) {
  prepare("box", "mkfifo /home/app/fifo");
  EXPECT_THAT(cp("box:/home/app", host.path()), Succeeds());
  EXPECT_EQ(host.read("app/notes"), "from the image\n");
}

TEST_F(Copy, AFullDiskLeavesTheOldFile) {
  const std::string id = start({"--tmpfs", "/small:size=1m"});
  prepare(id, "echo good >/small/file");
  EXPECT_THAT(cp(host.write("file", noise(4 * mebibyte)), id + ":/small"), Fails(125, "space"));
  EXPECT_THAT(exec(id, sh("ls -A /small; cat /small/file")), Prints("file\ngood\n"));
}

TEST_F(Copy, ACutStreamLeavesTheOldFile) {
  host.write("file", noise(mebibyte));
  prepare("box", "echo good >/opt/file");
  const std::string archive = run({"tar", "-c", "-C", host.path(), "file"}).out;
  EXPECT_THAT(hutch({"cp", "-", "box:/opt"}, {.input = archive.substr(0, mebibyte / 2)}),
              Exits(125));
  EXPECT_THAT(exec("box", sh("ls -A /opt; cat /opt/file")), Prints("file\ngood\n"));
}

TEST_F(Copy, StreamsInConstantMemory) {
  REQUIRE_NO_SANITIZER("reserves more memory than the limit");
  must_run(sh("yes | head -c 160M >\"$0\"") + Words{host / "large"});
  // The limit passes from the client to every helper that it starts.
  const Words limited = {"prlimit", "--data=" + std::to_string(64 * mebibyte)};
  const std::string id = must_run(limited + store.command(Words{"run", "-d", "probe"} + idle));
  const auto supervisor = inspect(id).integer("/state/supervisor_pid");
  ASSERT_THAT(must_run({"cat", "/proc/" + std::to_string(supervisor) + "/limits"}),
              ContainsRegex("Max data size +67108864 "));
  EXPECT_THAT(run(limited + store.command({"cp", host / "large", id + ":/tmp"})), Succeeds());
  EXPECT_THAT(run(limited + store.command({"cp", id + ":/tmp/large", host / "back"})), Succeeds());
  EXPECT_THAT(run({"cmp", host / "large", host / "back"}), Succeeds());
}

TEST_F(Copy, PutsNoSetuidFileInADirectoryOfTheHost) {
  const std::string id = start({"-v", host.make_directory("shared") + ":/data"});
  const std::string file = host.write("program", "");
  must_run({"chmod", "6755", file});
  prepare(id, "ln -s /data /lure");
  EXPECT_THAT(cp(file, id + ":/lure/"), Succeeds());
  EXPECT_THAT(cp(file, id + ":/opt"), Succeeds());
  EXPECT_THAT(exec(id, {"stat", "-c", "%a", "/data/program", "/opt/program"}),
              Prints("755\n6755\n"));
}

TEST_F(Copy, ReadsTheKernelsFilesWhateverSizeTheyClaim) {
  EXPECT_THAT(cp("box:/proc/uptime", host.path()), Succeeds());
  EXPECT_THAT(host.read("uptime"), MatchesRegex("[0-9. ]+\n"));
  EXPECT_THAT(cp("box:/sys/class/net/lo/mtu", host.path()), Succeeds());
  EXPECT_EQ(host.read("mtu"), "65536\n");
}

}  // namespace
}  // namespace hutch::test
