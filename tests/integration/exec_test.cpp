#include <algorithm>
#include <csignal>

#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/terminal.hpp"

namespace hutch::test {
namespace {

class Exec : public SandboxTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    start({"--name", "box", "-w", "/work", "-e", "A=sandbox", "-e", "B=sandbox"});
  }

  [[nodiscard]] bool is_running(const std::string& command) const {
    return testing::Value(processes_in("box"), Contains(EndsWith(command)));
  }
};

TEST_F(Exec, GivesTheExactStatus) {
  for (const int code : {0, 1, 124, 125, 137, 255}) {
    const Outcome outcome = exec("box", sh("echo out; echo err >&2; exit " + std::to_string(code)));
    EXPECT_THAT(outcome, Exits(code));
    EXPECT_EQ(outcome.out, "out\n");
    EXPECT_EQ(outcome.err, "err\n");
  }
  EXPECT_THAT(exec("box", sh("kill -SEGV $$")), Exits(128 + SIGSEGV));
}

TEST_F(Exec, TellsAMissingCommandFromOneThatCannotRun) {
  EXPECT_THAT(exec("box", {"no-such-program"}), Fails(127, "no-such-program"));
  EXPECT_THAT(exec("box", {"/etc/passwd"}), Fails(126, "/etc/passwd"));
  EXPECT_THAT(exec("box", {"/etc"}), Fails(126, "/etc"));
  EXPECT_THAT(exec("box", {"true"}, {"-w", "/nowhere"}), Fails(125, "/nowhere"));
}

TEST_F(Exec, NeedsARunningSandbox) {
  store.must({"stop", "box"});
  EXPECT_THAT(exec("box", {"true"}), Fails(125, "not running"));
}

TEST_F(Exec, StartsFromTheSandboxsEnvironmentAndDirectory) {
  const Words show = sh("echo $A $B $C $PWD");
  EXPECT_THAT(exec("box", show), Prints("sandbox sandbox /work\n"));
  EXPECT_THAT(exec("box", show,
                   {"-e", "B=flag", "--env-file", host.write("env", "C=file\n"), "-w", "/etc"}),
              Prints("sandbox flag file /etc\n"));
}

TEST_F(Exec, LooksUpItsCommandInTheSandboxsPath) {
  prepare("box", "printf '#!/bin/sh\\necho mine' >/opt/tool; chmod +x /opt/tool");
  EXPECT_THAT(exec("box", {"tool"}), Exits(127));
  EXPECT_THAT(exec("box", {"tool"}, {"-e", "PATH=/bin:/opt"}), Prints("mine\n"));
}

TEST_F(Exec, TakesTheUserFromTheSandboxsCurrentFiles) {
  REQUIRE_MANY_IDS();
  const auto identity_of = [&](const std::string& user) {
    return hutch(Words{"exec", "-u", user, "box"} + sh("echo $(id -u) / $(id -G) / $HOME $PATH"),
                 {.environment = {"HOME=/host", "PATH=/host:/usr/bin"}});
  };
  const std::string path = " " + prepare("box", "echo $PATH") + "\n";
  EXPECT_THAT(identity_of("app"), Prints("1000 / 1000 50 / /home/app" + path));
  EXPECT_THAT(identity_of("1000"), Prints("1000 / 1000 50 / /home/app" + path));
  EXPECT_THAT(identity_of("app:staff"), Prints("1000 / 50 / /home/app" + path));
  EXPECT_THAT(identity_of("1234"), Prints("1234 / 0 / /" + path));
  EXPECT_THAT(identity_of("1234:77"), Prints("1234 / 77 / /" + path));

  EXPECT_THAT(identity_of("late"), Fails(125, "late"));
  prepare("box", "echo late:x:1001:50::/late:/bin/sh >>/etc/passwd");
  EXPECT_THAT(identity_of("late"), Prints("1001 / 50 / /late" + path));
}

TEST_F(Exec, AnyUserCanReopenItsStreams) {
  REQUIRE_MANY_IDS();
  const Words script = sh("cat /dev/stdin >/dev/stdout; echo err >/dev/stderr");
  for (const Words& verb : {Words{"exec", "-i", "-u", "app", "box"},
                            Words{"run", "--rm", "-i", "-u", "app", "probe"}}) {
    Subprocess client(store.command(verb + script), {.input = "in\n"});
    // Opening a pipe whose writer has gone would block, so the input stays open until it is read.
    client.await_output("in\n");
    const Outcome outcome = client.finish();
    EXPECT_THAT(outcome, Prints("in\n"));
    EXPECT_EQ(outcome.err, "err\n");
  }
  EXPECT_THAT(exec("box", sh("echo out >/dev/stdout"), {"-t", "-u", "app"}), Prints("out\r\n"));
}

TEST_F(Exec, StreamsWhileTheCommandRuns) {
  Subprocess client(store.command({"exec", "-i", "box", "cat"}));
  client.send("first\n");
  client.await_output("first\n");
  client.send("second\n");
  EXPECT_THAT(client.finish(), Prints("first\nsecond\n"));
}

TEST_F(Exec, DeliversEveryByteOfLargeStreams) {
  const std::string data = noise(16 * mebibyte);
  const Outcome outcome = hutch({"exec", "-i", "box", "tee", "/tmp/copy"}, {.input = data});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.out == data);

  const Outcome burst = exec("box", sh("cat /tmp/copy >&2 & cat /tmp/copy; wait"));
  EXPECT_TRUE(burst.out == data);
  EXPECT_TRUE(burst.err == data);
}

TEST_F(Exec, ACommandMayLeaveItsInputUnread) {
  EXPECT_THAT(
      hutch({"exec", "-i", "box", "head", "-c", "2"}, {.input = std::string(mebibyte, 'x')}),
      Prints("xx"));
  EXPECT_THAT(hutch({"exec", "box", "cat"}, {.input = "unasked"}), Prints(""));
}

TEST_F(Exec, ReturnsWhenTheShellEndsAndTheServerLivesOn) {
  EXPECT_THAT(exec("box", sh("mkfifo /tmp/go; "
                             "(cat /tmp/go; seq 100000 && exec sleep 1000) & echo started")),
              Prints("started\n"));
  // The server now writes more than a pipe holds, and must neither block nor die of it.
  prepare("box", ": >/tmp/go");
  EXPECT_TRUE(eventually([&] { return is_running("sleep 1000"); }));
}

TEST_F(Exec, DetachedReturnsAtOnceButReportsAFailedLaunch) {
  EXPECT_THAT(exec("box", {"sleep", "1000"}, {"-d"}), Prints(""));
  EXPECT_TRUE(is_running("sleep 1000"));
  EXPECT_THAT(exec("box", {"no-such-program"}, {"-d"}), Fails(127, "no-such-program"));
}

TEST_F(Exec, ATimeoutEndsTheWholeTreeAndNothingElse) {
  store.must({"exec", "-d", "box", "sleep", "3000"});
  Outcome outcome;
  // On a slow machine, a short timeout can come before there is a daemon.
  for (int milliseconds = 250; outcome.out.empty() && milliseconds < 60'000; milliseconds *= 2) {
    outcome =
        exec("box", sh("trap '' TERM; (setsid sh -c 'echo up; exec sleep 1000' &); sleep 2000"),
             {"--timeout", std::to_string(milliseconds) + "ms"});
    EXPECT_THAT(outcome, Exits(124));
  }
  EXPECT_EQ(outcome.out, "up\n");
  EXPECT_FALSE(is_running("sleep 1000"));
  EXPECT_FALSE(is_running("sleep 2000"));
  EXPECT_TRUE(is_running("sleep 3000"));
  EXPECT_THAT(exec("box", sh("exit 3"), {"--timeout", "1h"}), Exits(3));
}

TEST_F(Exec, ForwardsSignals) {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGUSR1}) {
    Subprocess client(store.command(Words{"exec", "box"} + sh("echo ready; exec sleep 1000")));
    client.await_output("ready");
    client.signal(signal);
    EXPECT_THAT(client.finish(), Exits(128 + signal));
  }
}

TEST_F(Exec, AClientThatVanishesLeavesTheCommandRunning) {
  Subprocess client(store.command(Words{"exec", "-i", "box"} +
                                  sh("echo ready; cat; seq 100000 && exec sleep 1000")));
  client.await_output("ready");
  client.signal(SIGKILL);
  EXPECT_THAT(client.finish(), Exits(-SIGKILL));
  EXPECT_TRUE(eventually([&] { return is_running("sleep 1000"); }));
}

TEST_F(Exec, EndsWhenItsReaderHasHadEnough) {
  for (const Words& verb : {Words{"exec", "box"}, Words{"run", "--rm", "probe"}}) {
    EXPECT_THAT(run(sh("\"$@\" | head -n 1") + Words{"sh"} + store.command(verb + Words{"yes"})),
                Prints("y\n"));
  }
  EXPECT_TRUE(
      eventually([&] { return !is_running("yes") && store.entries("sandboxes").size() == 1; }));
}

TEST_F(Exec, SignallingItsOwnGroupSparesOtherCommands) {
  EXPECT_THAT(exec("box", sh("kill -KILL 0")), Exits(137));
  EXPECT_TRUE(is_running("tail -f /dev/null"));
}

TEST_F(Exec, EndsWhenItsSandboxIsRemoved) {
  Subprocess client(store.command(Words{"exec", "box"} + sh("echo ready; exec sleep 1000")));
  client.await_output("ready");
  store.must({"rm", "-f", "box"});
  EXPECT_THAT(client.finish(), Exits(137));
}

TEST_F(Exec, ATerminalHasItsSizeFromTheStart) {
  Terminal terminal(store.command({"exec", "-it", "box", "stty", "size"}),
                    {.rows = 31, .columns = 97});
  EXPECT_THAT(terminal.finish(), Prints("31 97\r\n"));
}

TEST_F(Exec, ATerminalFollowsResizesAndPassesControlKeys) {
  Terminal terminal(store.command(Words{"exec", "-it", "box"} +
                                  sh("trap 'stty size' WINCH; trap 'exit 6' INT; echo ready; "
                                     "while :; do sleep 1000 & wait; done")),
                    {});
  terminal.await_output("ready");
  terminal.resize({.rows = 50, .columns = 132});
  terminal.await_output("50 132");
  EXPECT_FALSE(terminal.is_cooked());
  terminal.type("\x03");
  EXPECT_THAT(terminal.finish(), Exits(6));
  EXPECT_TRUE(terminal.is_cooked());
}

TEST_F(Exec, ATerminalDeliversOutputWrittenJustBeforeExit) {
  const Outcome outcome = exec("box", {"seq", "50000"}, {"-t"});
  EXPECT_THAT(outcome, Prints(EndsWith("\r\n50000\r\n")));
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 50000);
}

TEST_F(Exec, AnInterruptReachesWhatAShellIsWaitingFor) {
  Subprocess command(store.command(Words{"exec", start()} +
                                   sh("trap : INT; sh -c 'echo ready; exec sleep 600'; echo $?")));
  command.await_output("ready");
  command.signal(SIGINT);
  EXPECT_THAT(command.finish(), Prints("ready\n130\n"));
}

TEST_F(Exec, ASupervisorThatIsOutOfDescriptorsRefusesCommandsAndLives) {
  const std::string id =
      must_run(Words{"prlimit", "--nofile=96"} + store.command(Words{"run", "-d", "probe"} + idle));
  Outcome last;
  for (int count = 0; count < 96 && last.status == 0; ++count) {
    last = exec(id, sh("sleep 600 &"));
  }
  EXPECT_THAT(last, Fails(125, "out of descriptors"));
  EXPECT_EQ(status_of(id), "running");
  EXPECT_THAT(hutch({"rm", "-f", id}), Succeeds());
}

TEST_F(Exec, WaitsOutTheFreezeOfALongCommit) {
  REQUIRE_CGROUPS();
  const std::string freeze = inspect("box").text("/cgroups/0") + "/cgroup.freeze";
  must_run(sh("echo 1 >" + freeze));
  Subprocess client(store.command({"exec", "--timeout", "10", "box", "echo", "late"}));
  // Another sandbox's time to live shows that the timeout has passed.
  EXPECT_THAT(run_once({"--ttl", "11"}, idle), Exits(137));
  must_run(sh("echo 0 >" + freeze));
  EXPECT_THAT(client.finish(), Prints("late\n"));
}

TEST_F(Exec, TheStatusIs129WhenTheUsersTerminalCloses) {
  for (const Words& verb : {Words{"exec", "-it", "box"}, Words{"exec", "-i", "box"},
                            Words{"run", "--rm", "-it", "probe"}}) {
    for (const char* script : {"trap '' HUP; echo ready; cat", "echo ready; exec yes",
                               "trap 'exit 0' HUP; echo ready; while :; do sleep 1 & wait; done"}) {
      Terminal terminal(store.command(verb + sh(script)), {});
      terminal.await_output("ready");
      EXPECT_THAT(terminal.close(), Exits(128 + SIGHUP));
    }
  }
}

TEST_F(Exec, FrozenTimeDoesNotCountAgainstATimeout) {
  REQUIRE_CGROUPS();
  Subprocess client(
      store.command(Words{"exec", "-i", "--timeout", "3", "box"} + sh("echo ready; cat")));
  Subprocess late(
      store.command(Words{"exec", "--timeout", "3", "box"} + sh("echo ready; sleep 1000")));
  client.await_output("ready");
  late.await_output("ready");
  store.must({"pause", "box"});
  EXPECT_THAT(run_once({"--ttl", "3"}, idle), Exits(137));
  store.must({"unpause", "box"});
  EXPECT_THAT(client.finish(), Prints("ready\n"));
  EXPECT_THAT(late.finish(), Exits(124));
}

}  // namespace
}  // namespace hutch::test
