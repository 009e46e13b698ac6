#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "tests/integration/support/fixture.hpp"

namespace hutch::test {
namespace {

using Lifecycle = SandboxTest;

const Words stubborn = sh("trap '' TERM; echo ready; exec tail -f /dev/null");

TEST_F(Lifecycle, InspectDescribesASandbox) {
  REQUIRE_MANY_IDS();
  const std::string id = start({"--name", "box", "--label", "team=red", "-e", "A=b", "-u", "app",
                                "-w", "/tmp", "--hostname", "burrow", "--read-only", "--cap-drop",
                                "ALL", "--cap-add", "KILL", "-v", host.path() + ":/data:ro"});
  EXPECT_THAT(id, MatchesRegex("[0-9a-f]{64}"));
  const JsonValue box = inspect("box");
  EXPECT_EQ(box.text("/id"), id);
  EXPECT_EQ(box.text("/name"), "box");
  EXPECT_THAT(box.text("/image"), HasSubstr("probe"));
  EXPECT_THAT(box.text("/image_id"), MatchesRegex("sha256:[0-9a-f]{64}"));
  EXPECT_THAT(box.text("/created"), MatchesRegex("[0-9-]{10}T[0-9:.]+Z"));
  EXPECT_EQ(box.texts("/command"), idle);
  EXPECT_THAT(box.texts("/env"), Contains("A=b"));
  EXPECT_EQ(box.text("/user"), "app");
  EXPECT_EQ(box.text("/working_dir"), "/tmp");
  EXPECT_EQ(box.text("/hostname"), "burrow");
  EXPECT_EQ(box.text("/labels/team"), "red");
  EXPECT_TRUE(box.flag("/read_only"));
  EXPECT_FALSE(box.flag("/privileged"));
  EXPECT_THAT(box.texts("/capabilities"), ElementsAre(EndsWith("KILL")));
  EXPECT_EQ(box.text("/mounts/0/source"), host.path());
  EXPECT_EQ(box.text("/mounts/0/destination"), "/data");
  EXPECT_EQ(box.text("/state/status"), "running");
  EXPECT_EQ(box.text("/network/mode"), "none");

  const auto name_of = [&](const std::string& pid) {
    return read_file(current_directory, "/proc/" + std::to_string(box.integer(pid)) + "/comm");
  };
  EXPECT_EQ(name_of("/state/pid"), "hutch-init\n");
  EXPECT_THAT(name_of("/state/supervisor_pid"), StartsWith("hutch-superviso"));
}

TEST_F(Lifecycle, AnIdIsANameOrElseAPrefix) {
  const std::string first = start({"--name", "first"});
  EXPECT_EQ(inspect(first.substr(0, 12)).text("/id"), first);
  const std::string second = start({"--name", first.substr(0, 12)});
  EXPECT_EQ(inspect(first.substr(0, 12)).text("/id"), second);
  EXPECT_EQ(JsonValue(store.must({"inspect", first, second})).size(), 2);
}

TEST_F(Lifecycle, APrefixOfFewerThanTwelveDigitsNamesNoSandbox) {
  const std::string id = start();
  for (const std::size_t digits : {1, 11}) {
    EXPECT_THAT(hutch({"rm", "-f", id.substr(0, digits)}), Prints(""));
    EXPECT_THAT(hutch({"kill", id.substr(0, digits)}), Fails(125, "no sandbox"));
  }
  EXPECT_EQ(status_of(id), "running");
}

TEST_F(Lifecycle, APrefixOfTwoIdsIsRefused) {
  const std::string prefix = start({"--name", "box"}).substr(0, 12);
  must_run({"mkdir", store.root() + "/sandboxes/" + prefix + std::string(52, '0')});
  EXPECT_THAT(hutch({"rm", "-f", prefix}), Fails(125, "ambiguous"));
  EXPECT_EQ(status_of("box"), "running");
}

TEST_F(Lifecycle, EveryVerbNamesAnUnknownSandbox) {
  for (const char* verb : {"inspect", "logs", "stats", "port", "stop", "start", "kill", "wait",
                           "pause", "unpause", "rm"}) {
    EXPECT_THAT(hutch({verb, "nobody"}), Fails(125, "nobody"));
  }
  EXPECT_THAT(hutch({"exec", "nobody", "true"}), Fails(125, "nobody"));
  EXPECT_THAT(hutch({"update", "-m", "64m", "nobody"}), Fails(125, "nobody"));
  EXPECT_THAT(hutch({"cp", "nobody:/etc", host.path()}), Fails(125, "nobody"));
}

TEST_F(Lifecycle, PsListsAndFilters) {
  const std::string running = start({"--name", "runner", "--label", "team=red"});
  const std::string ended = start({"--name", "ender", "--label", "team=blue"}, {"true"});
  store.must({"wait", ended});
  const auto ids = [&](const Words& flags) {
    return lines(store.must(Words{"ps", "-q", "--no-trunc"} + flags));
  };

  EXPECT_THAT(ids({}), ElementsAre(running));
  EXPECT_THAT(ids({"-a"}), UnorderedElementsAre(running, ended));
  EXPECT_THAT(ids({"-a", "--filter", "label=team=blue"}), ElementsAre(ended));
  EXPECT_THAT(ids({"-a", "--filter", "label=team"}), UnorderedElementsAre(running, ended));
  EXPECT_THAT(ids({"-a", "--filter", "status=exited"}), ElementsAre(ended));
  EXPECT_THAT(ids({"-a", "--filter", "name=runner"}), ElementsAre(running));
  EXPECT_THAT(hutch({"ps", "--filter", "colour=red"}), Fails(125, "colour"));
  EXPECT_THAT(hutch({"ps", "-q"}), Prints(running.substr(0, 12) + "\n"));
  EXPECT_THAT(lines(store.must({"ps"})),
              ElementsAre(HasSubstr("IMAGE"), AllOf(HasSubstr("probe"), HasSubstr("runner"))));
  EXPECT_EQ(JsonValue(store.must({"ps", "--json"})).text("/0/id"), running);
}

TEST_F(Lifecycle, ANameFilterIsARegularExpression) {
  const std::string db = start({"--name", "db"});
  const std::string replica = start({"--name", "db-2"});
  const auto named = [&](const std::string& pattern) {
    return lines(store.must({"ps", "-q", "--no-trunc", "-f", "name=" + pattern}));
  };
  EXPECT_THAT(named("db"), UnorderedElementsAre(db, replica));
  for (const char* exact : {"^db$", "^/db$", "(?i)^DB$"}) {
    EXPECT_THAT(named(exact), ElementsAre(db)) << exact;
  }
  EXPECT_THAT(named(R"(cache|-\d+$)"), ElementsAre(replica));
  EXPECT_THAT(hutch({"ps", "-f", "name=(db"}), Fails(125, "regular expression"));
}

TEST_F(Lifecycle, TwoStoresShareNothing) {
  start({"--name", "box"});
  const TestStore other({"--image-store", probe_image_store()});
  EXPECT_THAT(other.hutch({"ps", "-aq"}), Prints(""));
  EXPECT_THAT(other.hutch({"run", "--rm", "--name", "box", "probe", "true"}), Succeeds());
  EXPECT_THAT(run({built_file("bin/hutch"), "ps"}, {.environment = {"HUTCH_ROOT=" + store.root()}}),
              Prints(HasSubstr("box")));
}

TEST_F(Lifecycle, LogsKeepTheStreamsApartAndOutliveTheCommand) {
  const std::string id = start({}, sh("echo one; echo oops >&2; echo two; echo three"));
  store.must({"wait", id});
  const Outcome logs = hutch({"logs", id});
  EXPECT_THAT(logs, Prints("one\ntwo\nthree\n"));
  EXPECT_EQ(logs.err, "oops\n");

  const std::string counter = start({}, {"seq", "100000"});
  store.must({"wait", counter});
  EXPECT_THAT(hutch({"logs", "--tail", "2", counter}), Prints("99999\n100000\n"));
}

TEST_F(Lifecycle, ALogKeepsItsEndAndCannotFillTheDisk) {
  const std::string id = start({}, sh("yes $(seq 100) | head -c 48000000; echo end"));
  store.must({"wait", id});
  const std::string log = store.must({"logs", id});
  EXPECT_GT(log.size(), 7 * mebibyte);
  EXPECT_TRUE(log.ends_with("end"));
  EXPECT_LT(std::stoul(must_run({"du", "-sb", "--exclude=work", store.root()})), 20 * mebibyte);
}

TEST_F(Lifecycle, LogsFollowUntilTheSandboxEnds) {
  const std::string id = start({}, sh("mkfifo /tmp/in; echo early; cat /tmp/in"));
  Subprocess follower(store.command({"logs", "-f", id}));
  follower.await_output("early");
  // The writer dies with the sandbox, so its status says nothing.
  (void)exec(id, sh("echo late >/tmp/in"));
  EXPECT_THAT(follower.finish(), Prints("early\nlate\n"));
}

TEST_F(Lifecycle, WaitPrintsTheExitCode) {
  const std::string id = start({}, sh("trap 'exit 9' HUP; echo ready; sleep 1000 & wait"));
  await_log(id, "ready");
  Subprocess waiter(store.command({"wait", id}));
  EXPECT_THAT(hutch({"kill", "-s", "HUP", id}), Prints(id + "\n"));
  EXPECT_THAT(waiter.finish(), Prints("9\n"));
  EXPECT_THAT(hutch({"wait", id}), Prints("9\n"));

  const JsonValue state = inspect(id).at("/state");
  EXPECT_EQ(state.text("/status"), "exited");
  EXPECT_EQ(state.integer("/exit_code"), 9);
  EXPECT_GT(state.text("/finished_at"), state.text("/started_at"));
}

TEST_F(Lifecycle, KillSendsSigkillByDefault) {
  const std::string id = start({}, stubborn);
  EXPECT_THAT(hutch({"kill", "-s", "NOSUCH", id}), Fails(125, "NOSUCH"));
  EXPECT_THAT(hutch({"kill", id}), Succeeds());
  EXPECT_THAT(hutch({"wait", id}), Prints("137\n"));
  EXPECT_EQ(inspect(id).integer("/state/signal"), SIGKILL);
  EXPECT_FALSE(inspect(id).flag("/state/oom_killed"));
  EXPECT_THAT(hutch({"kill", id}), Fails(125, "not running"));
}

TEST_F(Lifecycle, StopDoesNotWaitOutTheGraceOfAnIdleSandbox) {
  start({"--name", "box"});
  EXPECT_THAT(hutch({"stop", "-t", "1h", "box"}), Prints("box\n"));
  EXPECT_EQ(inspect("box").integer("/state/exit_code"), 128 + SIGTERM);
  EXPECT_THAT(hutch({"stop", "box"}), Succeeds());
}

TEST_F(Lifecycle, StopLetsACommandFinishItsWork) {
  const std::string id =
      start({}, sh("trap 'sleep 0.2; exit 5' TERM; echo ready; sleep 1000 & wait"));
  await_log(id, "ready");
  EXPECT_THAT(hutch({"stop", "-t", "1h", id}), Succeeds());
  EXPECT_EQ(inspect(id).integer("/state/exit_code"), 5);
}

TEST_F(Lifecycle, StopSendsTheImagesStopSignal) {
  load_variant(store, "polite", {{"x"}}, R"({"StopSignal": "SIGUSR2"})");
  const std::string id = store.must(Words{"run", "-d", "polite"} + idle);
  EXPECT_THAT(hutch({"stop", "-t", "1h", id}), Succeeds());
  EXPECT_EQ(inspect(id).integer("/state/signal"), SIGUSR2);
}

TEST_F(Lifecycle, StopKillsOnceTheGraceIsOver) {
  const std::string id = start({}, stubborn);
  await_log(id, "ready");
  EXPECT_THAT(hutch({"stop", "-t", "0.2", id}), Succeeds());
  EXPECT_EQ(inspect(id).integer("/state/exit_code"), 137);
}

TEST_F(Lifecycle, StartKeepsFilesButNotTmpfs) {
  REQUIRE_MANY_IDS();
  start({"--name", "box", "--tmpfs", "/scratch"});
  prepare("box", "echo kept >/tmp/file; chown app /tmp/file; rm /bin/vi; touch /scratch/lost");
  EXPECT_THAT(hutch({"start", "box"}), Succeeds()) << "it is already running";
  store.must({"stop", "box"});

  EXPECT_THAT(hutch({"start", "box"}), Prints("box\n"));
  EXPECT_THAT(
      exec("box", sh("cat /tmp/file; stat -c %U /tmp/file; ls /scratch; test ! -e /bin/vi")),
      Prints("kept\napp\n"));
}

TEST_F(Lifecycle, StartCanAttach) {
  EXPECT_THAT(hutch({"run", "-i", "--name", "box", "probe"}, {.input = "echo one >/tmp/f"}),
              Succeeds());
  const Outcome outcome = hutch({"start", "-a", "-i", "box"}, {.input = "cat /tmp/f; exit 4"});
  EXPECT_THAT(outcome, Exits(4));
  EXPECT_EQ(outcome.out, "one\n");
}

TEST_F(Lifecycle, PauseFreezesEveryProcess) {
  REQUIRE_CGROUPS();
  const Words tick = sh("while :; do echo >>/shared/$0; usleep 1000; done");
  const std::string id = start({"-v", host.path() + ":/shared"}, tick + Words{"main"});
  store.must(Words{"exec", "-d", id} + tick + Words{"exec"});
  ASSERT_TRUE(eventually([&] { return host.has("main") && host.has("exec"); }));
  const auto ticks = [&] { return host.read("main").size() + host.read("exec").size(); };

  EXPECT_THAT(hutch({"pause", id}), Prints(id + "\n"));
  EXPECT_EQ(status_of(id), "paused");
  const std::size_t frozen_at = ticks();
  EXPECT_THAT(exec(id, {"true"}), Fails(125, "paused"));
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_EQ(ticks(), frozen_at);

  EXPECT_THAT(hutch({"unpause", id}), Prints(id + "\n"));
  EXPECT_EQ(status_of(id), "running");
  EXPECT_TRUE(eventually([&] { return ticks() > frozen_at; }));
}

TEST_F(Lifecycle, APausedSandboxCanBeStoppedOrRemoved) {
  REQUIRE_CGROUPS();
  const std::string stopped = start();
  const std::string removed = start();
  store.must({"pause", stopped, removed});
  EXPECT_THAT(hutch({"stop", "-t", "1h", stopped}), Succeeds());
  EXPECT_EQ(status_of(stopped), "exited");
  EXPECT_THAT(hutch({"rm", "-f", removed}), Succeeds());
  EXPECT_THAT(store.entries("sandboxes"), ElementsAre(stopped));
}

TEST_F(Lifecycle, RmNeedsForceForARunningSandbox) {
  const std::string id = start({"--name", "box"}, stubborn);
  EXPECT_THAT(hutch({"rm", "box"}), Fails(125, "-f"));
  EXPECT_EQ(status_of(id), "running");
  EXPECT_THAT(hutch({"rm", "-f", "box"}), Prints("box\n"));
  EXPECT_NE(start({"--name", "box"}), id);
}

TEST_F(Lifecycle, RmCarriesOnPastAnUnknownOperand) {
  store.must({"run", "--name", "box", "probe", "true"});
  EXPECT_THAT(hutch({"rm", "nobody", "box"}), Fails(125, "nobody"));
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
}

TEST_F(Lifecycle, AnImageInUseCannotBeRemoved) {
  load_variant(store, "used", {{"marker", S_IFREG | 0644, "here"}});
  const std::string id = store.must(Words{"run", "-d", "used"} + idle);
  EXPECT_THAT(hutch({"rmi", "used"}), Exits(125));
  EXPECT_THAT(exec(id, {"cat", "/marker"}), Prints("here"));
  store.must({"rm", "-f", id});
  EXPECT_THAT(hutch({"rmi", "used"}), Succeeds());
}

TEST_F(Lifecycle, InitReapsOrphans) {
  const std::string id = start({}, sh("(true &); (true &); echo ready; exec tail -f /dev/null"));
  await_log(id, "ready");
  prepare(id, "(usleep 1000 &)");
  EXPECT_TRUE(eventually([&] { return processes_in(id).size() == 2; }));
}

TEST_F(Lifecycle, ADamagedSandboxKeepsItsFilesAndImageAndSpoilsNoOther) {
  const std::string good = start();
  load_variant(store, "used", {{"used"}});
  for (const char* damage : {"truncate -s 10", "truncate -s 0", "rm", "echo {} >", "mkdir_over"}) {
    SCOPED_TRACE(damage);
    load_variant(store, "unused", {{"unused"}});
    const std::string bad = store.must(Words{"run", "-d", "--name", "bad", "used"} + idle);
    prepare(bad, "echo precious >/file");
    store.must({"stop", bad});
    const std::string directory = store.root() + "/sandboxes/" + bad;
    must_run(
        sh(fmt::format("mkdir_over() {{ rm $1; mkdir $1; }}; cd $0; {} sandbox.json", damage)) +
        Words{directory});

    EXPECT_THAT(hutch({"ps", "-a"}), Prints(HasSubstr("(damaged)")));
    EXPECT_THAT(hutch({"ps", "-aq", "--no-trunc"}), Prints(AllOf(HasSubstr(good), HasSubstr(bad))));
    EXPECT_THAT(hutch({"start", "bad"}), Fails(125, "damaged"));
    EXPECT_THAT(hutch({"rmi", "unused"}), Succeeds());
    EXPECT_THAT(hutch({"prune", "-a"}), Succeeds());
    EXPECT_THAT(hutch({"rmi", "used"}), Fails(125, bad));
    EXPECT_THAT(run({"cat", directory + "/upper/file"}), Prints("precious\n"));
    EXPECT_THAT(hutch({"rm", "bad"}), Succeeds());
    EXPECT_THAT(store.entries("sandboxes"), ElementsAre(good));
    EXPECT_EQ(store.entries("sessions").size(), 1);
  }
}

TEST_F(Lifecycle, ARunningSandboxWithADamagedRecordCanBeUsedAndRemoved) {
  REQUIRE_CGROUPS();
  start({"--name", "good"});
  const std::string bad = start();
  must_run({"truncate", "-s0", store.root() + "/sandboxes/" + bad + "/sandbox.json"});
  EXPECT_THAT(hutch({"stats", "--no-stream"}), Prints(HasSubstr("good")));
  EXPECT_THAT(exec(bad, {"echo", "alive"}), Prints("alive\n"));
  EXPECT_THAT(hutch({"rm", "-f", bad}), Succeeds());
}

TEST_F(Lifecycle, AnUpdateThatFailsChangesNothing) {
  start({"--name", "box", "--allow-host", "one.test"});
  for (const char* state : {"running", "exited"}) {
    const std::string before = store.must({"inspect", "box"});
    ASSERT_EQ(status_of("box"), state);
    EXPECT_THAT(hutch({"update", "--allow-host", "two.test", "--ttl", "1h", "-m", "bogus", "box"}),
                Fails(125, "bogus"));
    EXPECT_EQ(store.must({"inspect", "box"}), before);
    store.must({"stop", "box"});
  }
}

TEST_F(Lifecycle, ASupervisorThatIsTerminatedStopsItsSandboxGently) {
  load_variant(store, "polite", {{"x"}}, R"({"StopSignal": "SIGUSR2"})");
  const std::string id =
      store.must(Words{"run", "-d", "polite"} +
                 sh("trap 'sleep 0.2; echo saved; exit 5' USR2; echo ready; sleep 1000 & wait"));
  await_log(id, "ready");
  ASSERT_EQ(::kill(static_cast<pid_t>(inspect(id).integer("/state/supervisor_pid")), SIGTERM), 0);
  EXPECT_THAT(hutch({"wait", id}), Prints("5\n"));
  EXPECT_THAT(hutch({"logs", id}), Prints("ready\nsaved\n"));
}

TEST_F(Lifecycle, KillKnowsEveryNameOfASignal) {
  for (const auto& [name, number] : {std::pair("RTMAX", SIGRTMAX),
                                     {"SIGRTMAX-2", SIGRTMAX - 2},
                                     {"rtmin+1", SIGRTMIN + 1},
                                     {"IO", SIGIO}}) {
    const std::string id = start();
    ASSERT_THAT(hutch({"kill", "-s", name, id}), Succeeds());
    store.must({"wait", id});
    EXPECT_EQ(inspect(id).integer("/state/signal"), number);
  }
}

TEST_F(Lifecycle, ACommitHasOnlyTheVariablesThatItWasGiven) {
  load_variant(store, "base", {{"x"}}, R"({"Env": ["PATH=/bin", "MODE=image"]})");
  store.must({"run", "--name", "box", "-e", "KEY=sk-hidden", "-e", "MODE=run", "base", "true"});
  store.must({"commit", "box", "plain"});
  store.must({"save", "-o", host / "plain.tar", "plain"});
  EXPECT_EQ(host.read("plain.tar").find("sk-hidden"), std::string::npos);
  const Words show = sh("echo $KEY,$MODE,$PATH,$NOTE");
  EXPECT_THAT(hutch(Words{"run", "--rm", "plain"} + show), Prints(",image,/bin,\n"));

  store.must({"commit", "--change", "ENV PATH=/app:$PATH NOTE=\"a b\"", "-c", "env KEY public",
              "box", "changed"});
  EXPECT_THAT(hutch(Words{"run", "--rm", "changed"} + show),
              Prints("public,image,/app:/bin,a b\n"));
  EXPECT_THAT(hutch({"commit", "-c", "RUN true", "box", "other"}), Fails(125, "'RUN'"));
}

}  // namespace
}  // namespace hutch::test
