#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "tests/integration/support/fixture.hpp"
#include "tests/integration/support/tcp.hpp"

namespace hutch::test {
namespace {

class Network : public SandboxTest {
 protected:
  /// Starts a sandbox whose command answers on port 80 of `address`.
  std::string start_server(const Words& flags, const std::string& address = "0.0.0.0") const {
    std::string id = start(flags, {"probe", "serve", address, "80"});
    await_log(id, "listening");
    return id;
  }

  [[nodiscard]] int host_port(const std::string& id) const {
    return static_cast<int>(inspect(id).integer("/network/ports/0/host"));
  }

  /// The address of the test's end of the sandbox's veth pair.
  [[nodiscard]] std::string host_address(const std::string& id) const {
    const std::string link = inspect(id).text("/network/interface");
    return JsonValue(must_run({"ip", "-json", "-4", "address", "show", link}))
        .text("/0/addr_info/0/local");
  }
};

TEST_F(Network, APublishedPortAnswersAClientThatHalfCloses) {
  const std::string id = start_server({"-p", "0:80"});
  const int port = host_port(id);
  EXPECT_EQ(ask(port, "hello"), "echo:hello");
  EXPECT_THAT(hutch({"port", id}), Prints(fmt::format("80/tcp -> 127.0.0.1:{}\n", port)));
  EXPECT_THAT(hutch({"port", id, "80"}), Prints(fmt::format("127.0.0.1:{}\n", port)));
  EXPECT_EQ(JsonValue(store.must({"port", "--json", id})).integer("/0/host"), port);
  EXPECT_THAT(hutch({"port", id, "81"}), Fails(125, "81"));
  EXPECT_EQ(inspect(id).text("/network/mode"), "unrestricted");
}

TEST_F(Network, LargeTransfersArriveWhole) {
  const std::string data = noise(16 * mebibyte);
  EXPECT_TRUE(ask(host_port(start_server({"-p", "0:80"})), data) == "echo:" + data);
}

TEST_F(Network, ManyClientsCanWaitAtOnce) {
  const std::string id = start({"-p", "0:80"}, {"nc", "-ll", "-p", "80", "-e", "cat"});
  const int port = host_port(id);
  ASSERT_TRUE(eventually([&] {
    return exec(id, {"netstat", "-lt"}).out.find(":80 ") != std::string::npos;
  }));
  std::vector<Fd> clients;
  for (int i = 0; i < 50; ++i) {
    const Fd& client = clients.emplace_back(try_connect(port));
    send_all(client, "?");
    char reply = 0;
    ASSERT_EQ(read_some(client, {&reply, 1}), 1);
    EXPECT_EQ(reply, '?');
  }
}

TEST_F(Network, APortBindsLoopbackUnlessToldOtherwise) {
  start_server({"-p", "8080:80", "-p", "127.0.0.2:8081:80", "-p", "0.0.0.0:8082:80"});
  EXPECT_EQ(ask(8080, "a"), "echo:a");
  EXPECT_FALSE(try_connect(8080, "127.0.0.2"));
  EXPECT_EQ(ask(8081, "b", "127.0.0.2"), "echo:b");
  EXPECT_FALSE(try_connect(8081));
  EXPECT_EQ(ask(8082, "c", "127.0.0.3"), "echo:c");
}

TEST_F(Network, APortCanBePublishedOnIpv6) {
  REQUIRE_HOST(!must_run({"ip", "-6", "address", "show", "lo"}).empty(), "the kernel has no IPv6");
  const std::string id =
      start({"-p", "[::1]:8080:80", "-w", "/etc"}, sh("httpd; echo ready; exec sleep 1000"));
  await_log(id, "ready");
  EXPECT_THAT(run({"busybox", "wget", "-Y", "off", "-qO-", "http://[::1]:8080/group"}),
              Prints(HasSubstr("staff")));
  EXPECT_THAT(hutch({"port", id, "80"}), Prints("[::1]:8080\n"));
}

TEST_F(Network, AServiceOnTheSandboxsLoopbackCanBePublished) {
  EXPECT_EQ(ask(host_port(start_server({"-p", "0:80"}, "127.0.0.1")), "hi"), "echo:hi");
}

TEST_F(Network, AClientIsTurnedAwayWhileNothingListens) {
  const std::string id = start({"-p", "0:80"});
  const Fd client = try_connect(host_port(id));
  EXPECT_TRUE(!client || wait_for(client, POLLRDHUP, test_timeout));
  store.must({"exec", "-d", id, "probe", "serve", "0.0.0.0", "80"});
  ASSERT_TRUE(eventually([&] {
    return exec(id, {"probe", "connect", "127.0.0.1", "80"}).out == "ok\n";
  }));
  EXPECT_EQ(ask(host_port(id), "hi"), "echo:hi");
}

TEST_F(Network, APortIsFreeWhileStoppedAndReturnsOnStart) {
  const std::string id = start_server({"-p", "8080:80"});
  EXPECT_EQ(ask(8080, "a"), "echo:a");
  store.must({"stop", id});
  EXPECT_FALSE(try_connect(8080));

  const std::string rival = start({"-p", "8080:80"});
  EXPECT_THAT(hutch({"start", id}), Fails(125, "8080"));
  EXPECT_EQ(status_of(id), "exited");
  store.must({"rm", "-f", rival});
  store.must({"start", id});
  await_log(id, "listening\nlistening");
  EXPECT_EQ(ask(8080, "b"), "echo:b");
}

TEST_F(Network, TheHostReachesAnUnrestrictedSandboxAcrossAVeth) {
  REQUIRE_HOST_ROOT("make a veth pair");
  for (const char* mode : {"unrestricted", "bridge"}) {
    const std::string id = start_server({"--network", mode});
    const JsonValue network = inspect(id).at("/network");
    EXPECT_THAT(run({"ip", "-d", "link", "show", network.text("/interface")}),
                Prints(HasSubstr("veth")));
    EXPECT_EQ(ask(80, "direct", network.text("/address")), "echo:direct");
  }
}

TEST_F(Network, ASandboxCannotReachTheHostsEndOfItsVeth) {
  REQUIRE_HOST_ROOT("make a veth pair");
  const Listener service;
  const std::string id = start({"--network", "unrestricted"});
  (void)exec(id, {"nc", host_address(id), std::to_string(service.port())});
  EXPECT_THAT(hutch({"net-log", id}), Prints(HasSubstr("denied")));
  EXPECT_FALSE(service.was_called());
}

TEST_F(Network, SandboxesOfTwoStoresDoNotCollideOrMeet) {
  REQUIRE_HOST_ROOT("make a veth pair");
  const std::string address = inspect(start_server({"-p", "8080:80"})).text("/network/address");
  const TestStore other({"--image-store", probe_image_store()});
  const std::string id = other.must(Words{"run", "-d", "--network", "bridge", "probe"} + idle);
  EXPECT_NE(JsonValue(other.must({"inspect", id})).text("/0/network/address"), address);
  EXPECT_EQ(other.hutch({"exec", id, "nc", address, "80"}).out, "");
  EXPECT_THAT(other.hutch({"net-log", id}), Prints(HasSubstr("other sandboxes")));
  EXPECT_EQ(ask(8080, "a"), "echo:a");
}

TEST_F(Network, NonePublishesWithoutALink) {
  const std::string id = start_server({"--network", "none", "-p", "0:80"});
  EXPECT_EQ(ask(host_port(id), "hi"), "echo:hi");
  EXPECT_THAT(exec(id, sh("ip -o link show up | cut -d : -f 2")), Prints(" lo\n"));
}

TEST_F(Network, HostSharesTheCallersNetwork) {
  const Listener service;
  EXPECT_THAT(run_once({"--network", "host"},
                       {"probe", "connect", "127.0.0.1", std::to_string(service.port())}),
              Prints("ok\n"));
  EXPECT_TRUE(service.was_called());
}

TEST_F(Network, AnyUserCanServeOnALowPort) {
  REQUIRE_MANY_IDS();
  EXPECT_EQ(ask(host_port(start_server({"-u", "app", "-p", "0:80"})), "hi"), "echo:hi");
}

TEST_F(Network, AReplyOutlivesTheCommandThatSentIt) {
  constexpr std::size_t size = 6'000'000;
  const std::string id =
      start({"-p", "0:80"}, sh(fmt::format("nc -l -p 80 -e head -c {} /dev/zero", size)));
  ASSERT_TRUE(eventually([&] { return exec(id, sh("netstat -ltn | grep :80")).status == 0; }));
  const Fd client = try_connect(host_port(id));
  // Reading only while the command runs, and slowly, leaves the buffers full when it ends.
  std::string piece(64 << 10, '\0');
  std::size_t received = 0;
  while (status_of(id) == "running") {
    received += read_some(client, piece);
  }
  EXPECT_EQ(received + read_all(client, size).size(), size);
}

/// A sandbox with low limits, whose gateway has started.
class Gateway : public SandboxTest {
 protected:
  void SetUp() override {
    REQUIRE_ROOT();
    REQUIRE_CGROUPS();
    const std::string port = std::to_string(service.port());
    id = start({"-m", "64m", "--cpus", "0.9", "--pids-limit", "12", "--allow-local-port", port});
    connect = {"probe", "connect", "198.19.0.2", port};
    ASSERT_THAT(exec(id, connect), Prints("ok\n"));
    const auto supervisor = inspect(id).integer("/state/supervisor_pid");
    const std::string children = read(fmt::format("/proc/{0}/task/{0}/children", supervisor));
    for (const std::string_view child : split(trim(children), ' ')) {
      if (read(fmt::format("/proc/{}/comm", child)) == "hutch-gateway\n") {
        gateway = child;
      }
    }
    ASSERT_THAT(gateway, Not(IsEmpty()));
  }

  static std::string read(const std::string& path) { return read_file(current_directory, path); }

  /// The value of each file with one of these names, in the gateway's cgroups and those above.
  [[nodiscard]] Words settings_over_gateway(const Words& names) const {
    Words values;
    for (const std::string& line : lines(read(fmt::format("/proc/{}/cgroup", gateway)))) {
      const auto fields = split(line, ':');
      for (std::filesystem::path cgroup = fields.at(2); cgroup != "/";
           cgroup = cgroup.parent_path()) {
        for (const std::string& name : names) {
          const auto path = fmt::format("/sys/fs/cgroup/{}{}/{}", fields[1], cgroup.string(), name);
          values.emplace_back(trim(try_read_file(current_directory, path).value_or("")));
        }
      }
    }
    return values;
  }

  Listener service;
  std::string id;
  Words connect;
  std::string gateway;
};

TEST_F(Gateway, SharesTheLimitsOnMemoryAndCpuButNotThatOnPids) {
  const Words memory = {"memory.max", "memory.limit_in_bytes"};
  EXPECT_THAT(settings_over_gateway(memory), Contains(std::to_string(64 * mebibyte)));
  EXPECT_THAT(settings_over_gateway({"cpu.max", "cpu.cfs_quota_us"}),
              Contains(StartsWith("90000")));
  EXPECT_THAT(settings_over_gateway({"pids.max"}), Not(Contains("12")));
  store.must({"update", "-m", "96m", id});
  EXPECT_THAT(settings_over_gateway(memory), Contains(std::to_string(96 * mebibyte)));
  EXPECT_THAT(settings_over_gateway(memory), Not(Contains(std::to_string(64 * mebibyte))));
}

TEST_F(Gateway, IsHiddenFromTheSandboxAndIsNotPausedWithIt) {
  EXPECT_THAT(processes_in(id), Not(Contains(HasSubstr("gateway"))));
  EXPECT_THAT(exec(id, sh("kill -STOP -1; find /sys/fs/cgroup -name helpers")), Prints(""));
  store.must({"pause", id});
  // A gateway that does not confirm a change is killed.
  store.must({"update", "--allow-local-port", "1", id});
  store.must({"unpause", id});
  EXPECT_THAT(exec(id, connect), Prints("ok\n"));
}

TEST_F(Gateway, IsSparedWhenMemoryRunsOutOrElseClosesTheNetworkAndSaysWhy) {
  ASSERT_THAT(
      exec(id, sh("cd /sys/fs/cgroup; cat memory.max || cat memory/memory.limit_in_bytes")).out,
      fmt::format("{}\n", 64 * mebibyte));
  EXPECT_THAT(exec(id, {"probe", "allocate", "128"}), Fails(137, "out of memory"));
  EXPECT_THAT(exec(id, connect), Prints("ok\n"));

  // Now the command stays small, and the kernel takes the gateway for the larger.
  prepare(id, "dd if=/dev/zero of=/dev/shm/ballast bs=1M count=32");
  write_setting(current_directory, fmt::format("/proc/{}/oom_score_adj", gateway), "1000");
  EXPECT_THAT(exec(id, {"probe", "allocate", "128"}), Exits(137));
  EXPECT_TRUE(eventually([&] {
    return hutch({"net-log", id}).out.find("ran out of memory") != std::string::npos;
  }));
  EXPECT_THAT(exec(id, connect).out, HasSubstr("ECONNREFUSED"));
}

TEST_F(Gateway, LeavesNoCgroupWhenItsSandboxOrItsSupervisorEnds) {
  const auto has_gone = [](const Words& cgroups) {
    const std::string outer = split_path(cgroups.front()).parent;
    return std::ranges::none_of(cgroups + Words{outer}, [](const std::string& path) {
      return std::filesystem::exists(path);
    });
  };
  const Words cgroups = inspect(id).texts("/cgroups");
  store.must({"stop", id});
  EXPECT_TRUE(has_gone(cgroups));

  store.must({"start", id});
  ASSERT_THAT(exec(id, connect), Prints("ok\n"));
  ::kill(static_cast<pid_t>(inspect(id).integer("/state/supervisor_pid")), SIGKILL);
  ASSERT_TRUE(eventually([&] { return status_of(id) == "exited"; }));
  store.must({"rm", id});
  EXPECT_TRUE(has_gone(cgroups));
}

}  // namespace
}  // namespace hutch::test
