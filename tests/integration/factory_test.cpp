#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "tests/integration/support/api_fixture.hpp"
#include "tests/integration/support/tcp.hpp"

namespace hutch::test {
namespace {

using Factory = ApiTest;

Words session_ids(const Result<std::vector<Sandbox>>& sandboxes) {
  Words ids;
  for (const Sandbox& sandbox : must(sandboxes)) {
    ids.push_back(sandbox.session_id());
  }
  return ids;
}

TEST_F(Factory, KeepsItsPathsWhenTheProgramChangesDirectory) {
  host.write("data/file", "");
  SandboxConfig relative = config();
  relative.mounts = {"./data:/data"};
  const std::filesystem::path usual = std::filesystem::current_path();
  std::filesystem::current_path(host.path());
  const auto factory = SandboxFactory::open(relative);
  std::filesystem::current_path(usual);
  EXPECT_EQ(output_of(must(must(factory).run("box")), {"ls", "/data"}), "file\n");
}

TEST_F(Factory, RunsASandboxWithTheDefaults) {
  const SandboxFactory factory = open_factory();
  EXPECT_TRUE(factory.config() == config());
  const Sandbox sandbox = must(factory.run("box"));
  EXPECT_EQ(sandbox.session_id(), "box");
  EXPECT_THAT(sandbox.container_id(), MatchesRegex("[0-9a-f]{64}"));
  EXPECT_EQ(sandbox.host_port(), std::nullopt);
  EXPECT_EQ(output_of(sandbox, {"pwd"}), "/opt\n");

  const JsonValue seen = inspect("box");
  EXPECT_EQ(seen.text("/id"), sandbox.container_id());
  EXPECT_EQ(seen.texts("/command"), idle);
  EXPECT_EQ(seen.text("/network/mode"), "none");
}

TEST_F(Factory, OverridesApplyToOneSession) {
  REQUIRE_CGROUPS();
  const SandboxFactory factory = open_factory();
  const Sandbox special = must(factory.run("special", {}, [&](SandboxConfig& own) {
    own.working_dir = "/made/here";
    own.default_command = R"(sh -c 'exec sleep "$0"' 1000)";
    own.environment = {{"A", "b c"}};
    own.mem_limit = "1.5GiB";
    own.cpu_period = 50000;
    own.cpu_quota = 25000;
    own.network_disabled = false;
    own.user = "app";
    own.mounts = {host.make_directory("shared") + ":/data:ro"};
    own.labels = {{"team", "red"}};
  }));
  EXPECT_EQ(output_of(special, sh("echo $A $PWD $(id -un); ls -d /data")),
            "b c /made/here app\n/data\n");
  const JsonValue seen = inspect("special");
  EXPECT_THAT(seen.texts("/command"), ElementsAre("sh", "-c", R"(exec sleep "$0")", "1000"));
  EXPECT_EQ(seen.integer("/limits/memory"), 1536 * mebibyte);
  EXPECT_EQ(seen.integer("/limits/cpu_period"), 50000);
  EXPECT_EQ(seen.integer("/limits/cpu_quota"), 25000);
  EXPECT_EQ(seen.text("/network/mode"), "unrestricted");
  EXPECT_EQ(seen.text("/labels/team"), "red");

  EXPECT_EQ(output_of(must(factory.run("plain")), sh("echo $A $PWD $(id -un)")), "/opt root\n");
}

TEST_F(Factory, TheDefaultCommandReplacesCmdButNotEntrypoint) {
  load_variant(store, "service", {{"x"}},
               R"({"Entrypoint": ["env", "A=b"], "Cmd": ["sleep", "1000"]})");
  SandboxConfig service = config();
  service.image_name = "service";
  const SandboxFactory factory = must(SandboxFactory::open(service));
  must(factory.run("replaced"));
  must(factory.run("own", {}, [](SandboxConfig& own) { own.default_command = ""; }));
  EXPECT_EQ(inspect("replaced").texts("/command"), (Words{"env", "A=b"} + idle));
  EXPECT_THAT(inspect("own").texts("/command"), ElementsAre("env", "A=b", "sleep", "1000"));
}

TEST_F(Factory, AKnownIdGivesTheSameSandboxStartedAgain) {
  const Sandbox first = must(open_factory().run("box"));
  prepare("box", "echo kept >/tmp/file");
  EXPECT_EQ(must(open_factory().run("box")).container_id(), first.container_id());

  store.must({"stop", "box"});
  EXPECT_THAT(first.exec({"true"}), FailsWith(ErrorCode::not_running, "box"));
  EXPECT_EQ(must(open_factory().run("box")).container_id(), first.container_id());
  EXPECT_EQ(output_of(first, {"cat", "/tmp/file"}), "kept\n");
}

TEST_F(Factory, AKnownIdWithOtherSettingsNamesTheField) {
  load_variant(store, "other", {{"x"}});
  const SandboxFactory factory = open_factory();
  const Sandbox sandbox = must(factory.run("box"));
  const std::vector<std::pair<std::string, Overrides>> changes = {
      {"image", [](SandboxConfig& own) { own.image_name = "other"; }},
      {"mem_limit", [](SandboxConfig& own) { own.mem_limit = "64m"; }},
      {"cpu_quota", [](SandboxConfig& own) { own.cpu_quota = 50000; }},
      {"privileged", [](SandboxConfig& own) { own.privileged = true; }},
      {"network", [](SandboxConfig& own) { own.network = "host"; }},
      {"cap_add", [](SandboxConfig& own) { own.cap_add = {"SYS_ADMIN"}; }},
  };
  for (const auto& [field, change] : changes) {
    EXPECT_THAT(factory.run("box", {}, change), FailsWith(ErrorCode::conflict, field));
  }
  EXPECT_THAT(factory.run("box", 0), FailsWith(ErrorCode::conflict, "host_port"));
  EXPECT_EQ(must(factory.run("box")).container_id(), sandbox.container_id());
}

TEST_F(Factory, AKnownIdIsComparedWithTheRequestThatMadeIt) {
  REQUIRE_CGROUPS();
  SandboxConfig limited = config();
  limited.allowed_hosts = {"one.test"};
  limited.ports = {"18080:80"};
  const SandboxFactory factory = must(SandboxFactory::open(limited));
  const auto is_found_again = [&](const Sandbox& sandbox, const Overrides& overrides = {}) {
    const auto again = must(SandboxFactory::open(limited)).run(sandbox.session_id(), {}, overrides);
    return again && again->container_id() == sandbox.container_id();
  };
  const Sandbox box = must(factory.run("box"));
  EXPECT_TRUE(is_found_again(must(box.fork("forked"))));
  store.must({"update", "-m", "64m", "box"});
  EXPECT_TRUE(is_found_again(box));
  EXPECT_TRUE(is_found_again(box, [](SandboxConfig& own) { own.mem_limit = "64m"; }));
  must(box.change_network({.allow_hosts = {"two.test"}}));
  EXPECT_TRUE(is_found_again(box));
  must(box.remove());

  const Overrides loosen = [](SandboxConfig& own) { own.cap_add = {"SYS_TIME"}; };
  const Sandbox loose = must(factory.run("loose", {}, loosen));
  EXPECT_TRUE(is_found_again(loose));
  EXPECT_TRUE(is_found_again(loose, loosen));
  EXPECT_FALSE(is_found_again(loose, [](SandboxConfig& own) { own.cap_add = {}; }));
  limited.read_only = true;
  EXPECT_FALSE(is_found_again(loose));
}

TEST_F(Factory, AKnownIdWithAnotherPortOrPlatformNamesIt) {
  const SandboxFactory factory = open_factory();
  const int port = must(factory.run("box", 0)).host_port().value();
  EXPECT_TRUE(factory.run("box", 0));
  EXPECT_TRUE(factory.run("box", port));
  EXPECT_THAT(factory.run("box", 8080), FailsWith(ErrorCode::conflict, "host_port"));
  EXPECT_THAT(factory.run("box", 0, [](SandboxConfig& own) { own.vnc_port = 80; }),
              FailsWith(ErrorCode::conflict, "vnc_port"));
  EXPECT_THAT(factory.run("box", {}, [](SandboxConfig& own) { own.platform = "linux/s390x"; }),
              FailsWith(ErrorCode::conflict, "platform"));
}

TEST_F(Factory, HostPortFollowsARestart) {
  const Sandbox sandbox = must(open_factory().run("box", 0));
  store.must({"stop", "box"});
  EXPECT_EQ(sandbox.host_port(), std::nullopt);
  store.must({"start", "box"});
  EXPECT_EQ(sandbox.host_port(), must(sandbox.port(5900)));
}

TEST_F(Factory, RemoveLetsTheCommandSaveFirst) {
  SandboxConfig saving = config();
  saving.mounts = {host.path() + ":/data"};
  saving.default_command =
      R"(sh -c 'trap "sleep 0.2; touch /data/$NAME; exit" TERM; echo ready; sleep 1000 & wait')";
  const SandboxFactory factory = must(SandboxFactory::open(saving));
  for (const std::string name : {"factory", "purge", "handle"}) {
    const Sandbox sandbox =
        must(factory.run(name, {}, [&](SandboxConfig& own) { own.environment["NAME"] = name; }));
    await_log(name, "ready");
    must(name == "handle" ? sandbox.remove() : factory.remove(name, name == "purge"));
    EXPECT_TRUE(host.has(name)) << name;
  }
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
}

TEST_F(Factory, NoProcessInsideCanEndTheDefaultCommand) {
  const Sandbox sandbox = must(open_factory().run("box"));
  output_of(sandbox, sh("kill $(pidof tail); kill -KILL -1; kill 1"));
  EXPECT_EQ(output_of(sandbox, sh("sleep 0.2; echo alive")), "alive\n");
  EXPECT_THAT(hutch({"stop", "-t", "1h", "box"}), Succeeds());
}

TEST_F(Factory, AWorkingDirectoryThatWasGivenWinsOverTheWorkspace) {
  SandboxConfig agent = config();
  agent.agent = true;
  const SandboxFactory factory = must(SandboxFactory::open(agent));
  EXPECT_EQ(output_of(must(factory.run("default")), {"pwd"}), "/mnt/agents\n");
  const auto given = factory.run("given", {}, [](SandboxConfig& own) { own.working_dir = "/opt"; });
  EXPECT_EQ(output_of(must(given), {"pwd"}), "/opt\n");

  const std::string file = host.write("box.yaml", "{agent: true, working_dir: /opt}");
  EXPECT_THAT(run_once({"--config", file}, {"pwd"}), Prints("/opt\n"));
  const auto loaded = factory.run("loaded", {}, [&](SandboxConfig& own) {
    own.working_dir = must(load_config(file)).working_dir;
  });
  EXPECT_EQ(output_of(must(loaded), {"pwd"}), "/opt\n");
}

TEST_F(Factory, WriteFileSavesAsAnEditorDoes) {
  REQUIRE_MANY_IDS();
  const Sandbox sandbox = must(open_factory().run("box"));
  prepare("box",
          "echo old | tee script one >tool; chown app:staff script; chmod 750 script;"
          "chmod 4755 tool; ln one two; ln -s ../opt/script link; ln -s new/file dangling;"
          "ln -s /dev/null device; ln -s loop loop");
  for (const char* path : {"link", "one", "dangling", "tool"}) {
    must(sandbox.write_file(path, "new\n"));
  }
  EXPECT_EQ(
      prepare("box", "cat script two new/file; stat -c '%a %U:%G %F' script link new/file tool"),
      "new\nnew\nnew\n750 app:staff regular file\n777 root:root symbolic link\n"
      "644 root:root regular file\n755 root:root regular file");
  must(sandbox.write_file("link", "", std::filesystem::perms(0600)));
  EXPECT_EQ(prepare("box", "stat -c '%a %U %s' script"), "600 app 0");
  EXPECT_THAT(sandbox.write_file("device", ""), FailsWith(ErrorCode::invalid_argument, "regular"));
  EXPECT_FALSE(sandbox.write_file("loop", ""));
}

TEST_F(Factory, ARelativePathStartsAtTheWorkingDirectoryInEveryFileCall) {
  const Sandbox sandbox = must(open_factory().run("box"));
  must(sandbox.write_file("written", "one"));
  must(sandbox.upload_file(host.write("uploaded", "two"), "."));
  EXPECT_EQ(output_of(sandbox, {"cat", "/opt/written", "/opt/uploaded"}), "onetwo");
  EXPECT_EQ(must(sandbox.read_file("uploaded")), "two");
  must(sandbox.download_file("written", host.path()));
  EXPECT_EQ(host.read("written"), "one");
  EXPECT_THAT(sandbox.write_file("~/file", ""), FailsWith(ErrorCode::invalid_argument, "'~'"));
}

TEST_F(Factory, HostPortPublishesTheVncPort) {
  SandboxConfig server = config();
  server.vnc_port = 7000;
  server.default_command = "probe serve 0.0.0.0 7000";
  const SandboxFactory factory = must(SandboxFactory::open(server));

  for (const int wanted : {0, 8080}) {
    const Sandbox sandbox = must(factory.run(std::to_string(wanted), wanted));
    must(sandbox.wait_for_port(7000, test_timeout));
    const int port = sandbox.host_port().value();
    EXPECT_TRUE(port == wanted || wanted == 0);
    EXPECT_EQ(must(sandbox.port(7000)), port);
    EXPECT_EQ(ask(port, "hi"), "echo:hi");
    EXPECT_THAT(sandbox.port(7001), FailsWith(ErrorCode::not_found, "7001"));
  }
  EXPECT_EQ(must(factory.run("8080")).host_port(), 8080);
  EXPECT_THAT(factory.run("late", 8080), FailsWith(ErrorCode::conflict, "8080"));
  EXPECT_THAT(factory.run("late", 65536), FailsWith(ErrorCode::invalid_argument, "65536"));
}

TEST_F(Factory, ASessionIdIsAnyShortPrintableText) {
  const SandboxFactory factory = open_factory();
  const Words good = {"a/../b", "..", "-f", "with space: and colon", "会話", std::string(256, 'x')};
  for (const std::string& id : good) {
    EXPECT_EQ(must(factory.run(id)).session_id(), id);
  }
  for (const std::string& id : Words{"", "a\nb", {"a\0b", 3}, "\xff", std::string(257, 'x')}) {
    EXPECT_THAT(factory.run(id), FailsWith(ErrorCode::invalid_argument, ""));
  }
  EXPECT_THAT(session_ids(factory.list(true)), testing::UnorderedElementsAreArray(good));
}

TEST_F(Factory, ListsItsOwnSandboxesOrAll) {
  const SandboxFactory factory = open_factory();
  for (const char* id : {"kept", "by factory", "by handle", "by command"}) {
    must(factory.run(id));
  }
  start({"--name", "foreign"});
  must(factory.remove("by factory"));
  const Sandbox handle = must(factory.run("by handle"));
  must(handle.remove());
  store.must({"rm", "-f", "by command"});

  EXPECT_THAT(session_ids(factory.list()), ElementsAre("kept"));
  EXPECT_THAT(session_ids(factory.list(true)), UnorderedElementsAre("kept", "foreign"));
  EXPECT_THAT(factory.remove("by factory", true), FailsWith(ErrorCode::not_found, "by factory"));
  EXPECT_THAT(handle.remove(), FailsWith(ErrorCode::not_found, ""));
}

TEST_F(Factory, AStaleHandleDoesNotReachTheSessionsNextSandbox) {
  const SandboxFactory factory = open_factory();
  const Sandbox stale = must(factory.run("box"));
  must(factory.remove("box"));
  const Sandbox fresh = must(factory.run("box"));
  EXPECT_FALSE(stale.exec({"true"}));
  EXPECT_FALSE(stale.remove());
  EXPECT_EQ(output_of(fresh, {"echo", "alive"}), "alive\n");
}

TEST_F(Factory, RemoveTakesASessionIdAndNeverAPrefix) {
  const SandboxFactory factory = open_factory();
  const std::string prefix = must(factory.run("box")).container_id().substr(0, 1);
  EXPECT_THAT(factory.remove(prefix), FailsWith(ErrorCode::not_found, prefix));
  EXPECT_EQ(status_of("box"), "running");
}

TEST_F(Factory, ReturnsErrorsAndThrowsNone) {
  SandboxConfig bad = config();
  bad.mem_limit = "lots";
  EXPECT_THAT(SandboxFactory::open(bad), FailsWith(ErrorCode::invalid_argument, "lots"));
  bad = config();
  bad.image_tag = "absent";
  bad.pull = "never";
  EXPECT_THAT(SandboxFactory::open(bad), FailsWith(ErrorCode::not_found, "probe:absent"));

  const SandboxFactory factory = open_factory();
  const auto run_command = [&](const std::string& command) {
    return factory.run("box", {}, [&](SandboxConfig& own) { own.default_command = command; });
  };
  EXPECT_THAT(run_command("no-such-program"),
              FailsWith(ErrorCode::command_not_found, "no-such-program"));
  EXPECT_THAT(run_command("echo 'unclosed"), FailsWith(ErrorCode::invalid_argument, "quot"));
  EXPECT_THAT(factory.run("box", {}, [](SandboxConfig&) { throw std::runtime_error("my own"); }),
              FailsWith(ErrorCode::failed, "my own"));
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
}

TEST_F(Factory, LoadsAConfigFile) {
  const SandboxConfig loaded = must(load_config(host.write("box.yaml", R"(
    {image_name: probe, cpu_quota: 5000, network_disabled: false, ports: ["0:80"], cpus: 1.5})")));
  EXPECT_TRUE(loaded == (SandboxConfig{.image_name = "probe",
                                       .cpu_quota = 5000,
                                       .network_disabled = false,
                                       .ports = {"0:80"},
                                       .cpus = 1.5}));
  EXPECT_THAT(load_config(host.write("typo.yaml", "privilege: true")),
              FailsWith(ErrorCode::invalid_argument, "privileged"));
}

TEST_F(Factory, ASandboxOutlivesTheThreadThatStartedIt) {
  const SandboxFactory factory = open_factory();
  std::thread([&] {
    EXPECT_TRUE(factory.run("box", {}, [](SandboxConfig& own) { own.remove_on_exit = true; }));
  }).join();
  EXPECT_THAT(exec("box", sh("sleep 0.2; echo alive")), Prints("alive\n"));
}

/// Each EXPECT_EXIT runs its statement in a process of its own, which shares the test's store.
using SecondProcess = ApiTest;

[[noreturn]] void exit_with(bool success) {
  ::_exit(success ? 0 : 1);
}

TEST_F(SecondProcess, FindsTheFirstOnesSessions) {
  const auto first_process = [&] {
    const Sandbox sandbox = must(open_factory().run("inherited"));
    exit_with(output_of(sandbox, sh("echo left >/tmp/note")).empty());
  };
  EXPECT_EXIT(first_process(), testing::ExitedWithCode(0), "");

  const SandboxFactory factory = open_factory();
  EXPECT_THAT(session_ids(factory.list()), IsEmpty());
  EXPECT_THAT(session_ids(factory.list(true)), ElementsAre("inherited"));
  EXPECT_EQ(output_of(must(factory.run("inherited")), {"cat", "/tmp/note"}), "left\n");
  must(factory.remove("inherited"));
}

TEST_F(SecondProcess, TakesItsTiedSandboxesWithItEvenWhenKilled) {
  const auto owner = [&] {
    const SandboxFactory factory = open_factory();
    must(factory.run("free"));
    must(factory.run("tied", {}, [](SandboxConfig& own) { own.remove_on_exit = true; }));
    (void)std::raise(SIGKILL);
  };
  EXPECT_EXIT(owner(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(eventually([&] { return store.entries("sandboxes").size() == 1; }));
  EXPECT_EQ(status_of("free"), "running");
}

TEST_F(SecondProcess, HasOneFactoryWhoseFirstGoodConfigCounts) {
  const auto program = [&] {
    EXPECT_THAT(SandboxFactory::get_instance(), FailsWith(ErrorCode::invalid_argument, "config"));
    SandboxConfig other = config();
    other.mem_limit = "lots";
    EXPECT_FALSE(SandboxFactory::get_instance(other));

    must(must(SandboxFactory::get_instance(config())).run("box"));
    other.mem_limit = "64m";
    EXPECT_TRUE(must(SandboxFactory::get_instance(other)).config() == config());
    EXPECT_THAT(session_ids(must(SandboxFactory::get_instance()).list()), ElementsAre("box"));
    exit_with(!HasFailure());
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

TEST_F(SecondProcess, MayIgnoreItsChildrenAndCloseItsStreams) {
  const auto daemon = [&] {
    (void)std::signal(SIGCHLD, SIG_IGN);
    (void)std::signal(SIGPIPE, SIG_DFL);
    ::close_range(0, 2, 0);
    const Sandbox sandbox = must(open_factory().run("box"));
    must(sandbox.upload_file(host.write("file", "content"), "/tmp"));
    const Process reader = must(sandbox.exec({"cat", "/tmp/file"}, {.in = Input::pipe}));
    const bool copied = must(reader.communicate(noise(4 * mebibyte))).out == "content";
    exit_with(copied && sandbox.remove());
  };
  EXPECT_EXIT(daemon(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hutch::test
