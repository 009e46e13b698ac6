// Images and sandboxes that try the ways out that other runtimes once left open. Each aims at
// `bait`, a directory of the test's own.

#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/terminal.hpp"

namespace hutch::test {
namespace {

using testing::AnyOf;

class Confinement : public SandboxTest {
 protected:
  Confinement() { host.write("bait/secret", "host"); }

  void TearDown() override {
    EXPECT_THAT(list_directory(open_directory(current_directory, bait)), ElementsAre("secret"));
    EXPECT_EQ(host.read("bait/secret"), "host");
  }

  /// `hutch run --rm FLAGS IMAGE COMMAND`, where the image has this layer on top.
  Outcome run_image(const std::vector<ImageFile>& layer, const Words& flags, const Words& command,
                    const std::string& config = "{}") {
    load_variant(store, "hostile", layer, config);
    return hutch(Words{"run", "--rm"} + flags + Words{"hostile"} + command);
  }

  const std::string bait = host / "bait";
  const std::string climb_to_bait = "../../../../../../../../../.." + bait;
};

TEST_F(Confinement, MountTargetsResolveInsideTheImage) {
  const std::string file = host.write("file", "bound\n");
  EXPECT_THAT(run_image({symlink_at("absolute", bait), symlink_at("relative", climb_to_bait)},
                        {"--tmpfs", "/absolute/mem", "-v", file + ":/relative/file"},
                        sh("cd $0; ls; cat file") + Words{bait}),
              Prints("file\nmem\nbound\n"));
}

TEST_F(Confinement, TheWorkingDirectoryResolvesInsideTheImage) {
  EXPECT_THAT(run_image({symlink_at("work", climb_to_bait)}, {"-w", "/work/new"}, sh("pwd -P")),
              Prints(bait + "/new\n"));
}

TEST_F(Confinement, TheWorkingDirectoryCannotBeADescriptorOfTheRuntime) {
  const std::string id = start();
  for (int fd = 3; fd < 24; ++fd) {
    const Words flags = {"-w", fmt::format("/proc/self/fd/{}", fd)};
    EXPECT_THAT(run_once(flags, {"true"}), Exits(125));
    EXPECT_THAT(exec(id, {"true"}, flags), Exits(125));
  }
}

TEST_F(Confinement, NetworkFilesResolveInsideTheImage) {
  EXPECT_THAT(run_image({symlink_at("etc/hosts", bait + "/secret"),
                         symlink_at("etc/hostname", climb_to_bait + "/hostname"),
                         symlink_at("etc/resolv.conf", bait + "/resolv.conf")},
                        {"--hostname", "burrow"}, {"cat", "/etc/hostname"}),
              Prints("burrow\n"));
}

TEST_F(Confinement, TheUserDatabaseResolvesInsideTheImage) {
  const std::string file = host.write("passwd", "outsider:x:7:7::/:/bin/sh\n");
  EXPECT_THAT(run_image({symlink_at("etc/passwd", file)}, {"-u", "outsider"}, {"true"}),
              Fails(125, "outsider"));
}

TEST_F(Confinement, AUserDatabaseThatNeverEndsDoesNotStallTheRuntime) {
  EXPECT_THAT(run_image({{"etc/passwd", S_IFIFO | 0644}}, {"-u", "app"}, {"true"}),
              Fails(125, "passwd"));
  const std::string id = start();
  prepare(id, "ln -sf /dev/zero /etc/passwd");
  EXPECT_THAT(exec(id, {"true"}, {"-u", "app"}), Fails(125, "passwd"));
}

TEST_F(Confinement, BadIdsNeverBecomeRoot) {
  const std::string id = start();
  for (const char* user : {"-1", "4294967295", "4294967296", "18446744073709551616", "0x0", "12ab",
                           " 0", "1000:4294967296", "1000:-1", "1000:nogroup"}) {
    EXPECT_THAT(run_once({std::string("--user=") + user}, {"id"}), Exits(125));
    EXPECT_THAT(exec(id, {"id"}, {std::string("--user=") + user}), Exits(125));
  }
  EXPECT_THAT(exec(id, {"id"}, {"--user=70000"}), Exits(125));
  prepare(id,
          "printf 'blank:x:::::\\nhuge:x:4294967296:1::/:\\nword:x:one:1::/:\\n' >>/etc/passwd");
  for (const char* user : {"blank", "huge", "word"}) {
    EXPECT_THAT(exec(id, {"id"}, {"-u", user}), Fails(125, "/etc/passwd"));
  }
}

TEST_F(Confinement, ANumericUserIsNeverLookedUpAsAName) {
  REQUIRE_MANY_IDS();
  EXPECT_THAT(run_image({{"etc/passwd", S_IFREG | 0644, "1000:x:0:0::/:/bin/sh\n"}}, {"-u", "1000"},
                        {"id", "-u"}),
              Prints("1000\n"));
}

TEST_F(Confinement, AnImagesDevIsNotTrusted) {
  EXPECT_THAT(
      run_image({symlink_at("dev/null", bait + "/secret"), symlink_at("dev/ptmx", bait + "/secret"),
                 symlink_at("dev/console", bait + "/secret"), symlink_at("dev/pts", bait)},
                {"-t"}, sh("stat -c %t:%T /dev/null; tty")),
      Prints("1:3\r\n/dev/pts/0\r\n"));
}

TEST_F(Confinement, AnImagesDeviceNodesDoNotOpen) {
  const ImageFile node{.path = "node", .mode = S_IFCHR | 0666, .device = makedev(60, 0)};
  EXPECT_THAT(run_image({node}, {"--userns", "host"}, {"probe", "open", "/node", "r"}),
              Prints(AnyOf("EPERM\n", "EACCES\n", "ENOENT\n")));
}

TEST_F(Confinement, KernelFilesystemsAreNotMountedThroughLinks) {
  for (const std::string name : {"dev", "proc", "sys"}) {
    EXPECT_THAT(run_image({symlink_at(name, bait)}, {}, {"true"}), Fails(125, "/" + name));
  }
}

TEST_F(Confinement, ExecGetsItsTerminalEvenIfDevWasTamperedWith) {
  const std::string id = start();
  prepare(id, "touch /tmp/fake; rm /dev/ptmx; ln -s /tmp/fake /dev/ptmx");
  EXPECT_THAT(exec(id, {"tty"}, {"-t"}), Prints("/dev/pts/0\r\n"));
}

TEST_F(Confinement, InitAndSupervisorRunFromFilesThatCannotBeWritten) {
  const auto report = inspect(start());
  for (const char* pid : {"/state/pid", "/state/supervisor_pid"}) {
    const Fd program =
        open_file(current_directory, fmt::format("/proc/{}/exe", report.integer(pid)), O_RDONLY);
    const int seals = ::fcntl(program.get(), F_GET_SEALS);
    const bool sealed = seals >= 0 && (seals & F_SEAL_WRITE) != 0;
    struct statvfs mount {};
    ASSERT_EQ(::fstatvfs(program.get(), &mount), 0);
    EXPECT_TRUE(sealed || (mount.f_flag & ST_RDONLY) != 0) << pid;
    // Without root only the init is copied, since copying more would take longer than a start.
    EXPECT_FALSE(::geteuid() != 0 && sealed && hutch::status_of(program).st_size > 256 << 10)
        << pid;
  }
}

TEST_F(Confinement, ACommandCannotBeTheRuntimeItself) {
  const ImageFile script = {"script", S_IFREG | 0755, "#!/proc/self/exe\n"};
  load_variant(store, "hostile", {script});
  const std::string id = store.must(Words{"run", "-d", "hostile"} + idle);
  for (const char* command : {"/proc/self/exe", "/script"}) {
    // Whatever starts is a sealed copy, and finds no channel to take orders from.
    EXPECT_THAT(hutch({"run", "--rm", "hostile", command}), Not(Succeeds()));
    EXPECT_THAT(exec(id, {command}), Not(Succeeds()));
  }
  EXPECT_THAT(exec(id, {"echo", "alive"}), Prints("alive\n"));
}

TEST_F(Confinement, HelpersLoadNothingFromTheSandbox) {
  REQUIRE_MANY_IDS();
  // Opening any of these would block for ever.
  std::vector<ImageFile> traps;
  for (const char* path : {"etc/nsswitch.conf", "etc/ld.so.cache", "etc/ld.so.preload",
                           "etc/localtime", "usr/lib/locale/locale-archive", "usr/bin/gzip"}) {
    traps.push_back({path, S_IFIFO | 0755});
  }
  load_variant(store, "hostile", traps);
  const std::string id =
      store.must({"run", "-d", "-u", "app", "hostile", "probe", "serve", "127.0.0.1", "8080"});
  EXPECT_THAT(exec(id, {"probe", "allocate", "1"}, {"-u", "app:staff"}), Prints("ok\n"));
  const RunOptions in_utf8 = {.environment = {"LC_ALL=C.UTF-8"}};
  EXPECT_THAT(hutch({"cp", host.write("é", "x"), id + ":/tmp"}, in_utf8), Succeeds());
  EXPECT_THAT(hutch({"cp", id + ":/tmp/é", host / "back"}, in_utf8), Succeeds());
}

TEST_F(Confinement, ImageVariablesNeverPullInHostValues) {
  load_variant(store, "hostile", {{"x"}}, R"({"Env": ["TOKEN", "COPY=$TOKEN", "PATH=/bin"]})");
  EXPECT_THAT(hutch({"run", "--rm", "hostile", "env"}, {.environment = {"TOKEN=hunter2"}}),
              Prints(AllOf(HasSubstr("COPY=$TOKEN\n"), Not(HasSubstr("hunter2")))));
}

TEST_F(Confinement, CopiesFollowLinksInsideTheSandboxOnly) {
  const std::string id = start();
  prepare(id, fmt::format("mkdir -p {0}; echo inside >{0}/secret; ln -s {0} /absolute; "
                          "ln -s {1} /relative",
                          bait, climb_to_bait));
  const auto expect_confined = [&] {
    for (const std::string& path : Words{"/absolute", "/relative", climb_to_bait}) {
      const std::string source = fmt::format("{}:{}/secret", id, path);
      EXPECT_THAT(hutch({"cp", source, host / "out"}), Succeeds());
      EXPECT_EQ(host.read("out"), "inside\n");
      EXPECT_THAT(hutch({"cp", host / "out", source}), Succeeds());
    }
    for (const char* magic : {"self/root", "self/cwd", "1/root"}) {
      EXPECT_THAT(hutch({"cp", fmt::format("{}:/proc/{}{}/secret", id, magic, bait), "-"}),
                  Exits(125));
    }
  };
  expect_confined();
  store.must({"stop", id});
  expect_confined();
}

TEST_F(Confinement, ALinkThatCameOutIsNotFollowedOnTheHost) {
  const std::string id = start();
  prepare(id, "mkdir /out; ln -s " + bait + " /out/dir; ln -s " + bait + "/secret /out/file");
  store.must({"cp", id + ":/out", host.path()});
  ASSERT_EQ(read_link(current_directory, host / "out/dir"), bait);

  prepare(id, "cd /out; rm dir file; mkdir dir; echo planted | tee dir/secret dir/new file");
  EXPECT_THAT(hutch({"cp", id + ":/out", host.path()}), Fails(125, "out/dir"));
  prepare(id, "rm -r /out/dir");
  EXPECT_THAT(hutch({"cp", id + ":/out", host.path()}), Succeeds());
  EXPECT_EQ(host.read("out/file"), "planted\n");
}

TEST_F(Confinement, ALinkSwappedInDuringACopyLeadsNowhere) {
  const std::string id =
      start({}, sh("mkdir /dir; echo inside >/dir/secret; ln -s $0 /link; echo ready; "
                   "while :; do mv -T /dir /swap; mv -T /swap /dir; mv -T /link /swap; mv -T /swap "
                   "/link; done") +
                    Words{bait});
  await_log(id, "ready");
  const std::string planted = host.write("planted", "");
  int copies = 0;
  int attempts = 0;
  EXPECT_TRUE(eventually([&] {
    (void)hutch({"cp", planted, id + ":/swap/"});
    if (hutch({"cp", id + ":/swap/secret", host / "out"}).status == 0) {
      EXPECT_EQ(host.read("out"), "inside\n");
      ++copies;
    }
    return ++attempts >= 40 && copies > 0;
  }));
}

TEST_F(Confinement, ATarStreamStaysBelowItsDestination) {
  const std::string id = start();
  host.write("file", "planted");
  const Outcome archive =
      run({"tar", "-cP", "-C", host.path(), "--transform", "s,^," + climb_to_bait + "/,", "file"});
  ASSERT_THAT(archive, Prints(HasSubstr("planted")));
  (void)hutch({"cp", "-", id + ":/opt"}, {.input = archive.out});
  EXPECT_THAT(exec(id, {"probe", "open", bait + "/file", "r"}), Prints("ENOENT\n"));
}

TEST_F(Confinement, TheCallersTerminalIsOutOfReach) {
  const Words script =
      sh("for fd in 0 1 2; do test -t $fd && echo $fd is a terminal; done; probe open /dev/tty w");
  for (const Words& verb : {Words{"run", "--rm", "-i", "probe"}, Words{"exec", "-i", start()}}) {
    EXPECT_THAT(Terminal(store.command(verb + script), {}).finish(),
                Prints(AllOf(EndsWith("ENXIO\r\n"), Not(HasSubstr("is a terminal")))));
  }
}

TEST_F(Confinement, NamesFromASandboxAreEscaped) {
  const std::string escape = "\x1b]0;title\x07";
  const std::string id = start({"--label", "note=" + escape}, sh("exec sleep 1000 #" + escape));
  EXPECT_THAT(hutch({"ps", "--no-trunc"}), Prints(Not(HasSubstr("\x1b"))));
  EXPECT_THAT(hutch({"inspect", id}), Prints(Not(HasSubstr("\x1b"))));

  prepare(id, "mkdir /out; touch '/out/" + escape + "'");
  host.write("out/" + escape + "/in the way", "");
  const Outcome clash = hutch({"cp", id + ":/out", host.path()});
  EXPECT_THAT(clash, Fails(125, "title"));
  EXPECT_THAT(clash.err, Not(HasSubstr("\x1b")));
}

TEST_F(Confinement, ANameIsNeverAPath) {
  const std::string name = climb_to_bait + "/planted";
  const std::string id = start({"--name", name});
  EXPECT_EQ(inspect(name).text("/id"), id);
  EXPECT_THAT(hutch({"rm", "-f", climb_to_bait}), Fails(0, "no sandbox"));
  EXPECT_THAT(hutch({"run", "--pull", "never", "probe@sha256:" + climb_to_bait}), Exits(125));
}

TEST_F(Confinement, TheStoreIsClosedToOtherUsers) {
  start();
  EXPECT_THAT(run({"stat", "-c", "%a", store.root()}), Prints("700\n"));
}

TEST_F(Confinement, RemovalFollowsNoLinkAndCopesWithAnyDepth) {
  const std::string id = start({"-v", bait + ":/bound"});
  prepare(id, "ln -s " + bait +
                  " /link; mkdir /d; "
                  "for i in $(seq 30); do mkdir -p /e/$(printf 'deep/%.0s' $(seq 100)); "
                  "mv /d /e/$(printf 'deep/%.0s' $(seq 100)); mv /e /d; done; chmod 0 /d");
  EXPECT_THAT(hutch({"rm", "-f", id}), Succeeds());
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
}

}  // namespace
}  // namespace hutch::test
