// Many lifecycles at once, through the library, from threads of several processes on one store.

#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "base/error.hpp"
#include "base/files.hpp"
#include "tests/integration/support/api_fixture.hpp"
#include "tests/integration/support/leftovers.hpp"
#include "tests/integration/support/tcp.hpp"
#include "tests/reliability/support/effort.hpp"

namespace hutch::test {
namespace {

constexpr int process_count = 4;
constexpr int threads_in_each = 16;

enum class Kind { plain, limits, workspace, port, allow_list, nat };

/// In the order of `Kind`.
constexpr std::array<double, 6> shares = {40, 30, 10, 10, 5, 5};

void equip(Kind kind, SandboxConfig& config) {
  if (kind == Kind::limits) {
    config.mem_limit = "64m";
    config.cpus = 1;
    config.auto_remove = true;
  } else if (kind == Kind::workspace) {
    config.agent = true;
  } else if (kind == Kind::port) {
    config.ports = {"0:80"};
    config.default_command = "probe serve 0.0.0.0 80";
  } else if (kind == Kind::allow_list) {
    config.allowed_hosts = {"allowed.invalid"};
  } else if (kind == Kind::nat) {
    config.network = "unrestricted";
  }
}

void live(const SandboxFactory& factory, const std::string& name, Kind kind) {
  const Sandbox sandbox =
      must(factory.run(name, {}, [&](SandboxConfig& config) { equip(kind, config); }));
  must(sandbox.write_file("/name", name));
  EXPECT_EQ(output_of(sandbox, {"cat", "/name"}), name);
  if (kind == Kind::port) {
    must(sandbox.wait_for_port(80, test_timeout));
    EXPECT_EQ(ask(must(sandbox.port(80)), name), "echo:" + name);
  } else if (kind == Kind::allow_list) {
    // The question starts the sandbox's gateway, which refuses it.
    output_of(sandbox, {"nslookup", "-type=a", "denied.invalid"});
    EXPECT_THAT(must(sandbox.net_log()), Not(IsEmpty()));
  }
  must(factory.remove(name, kind == Kind::workspace));
}

std::size_t count_descriptors() {
  return list_directory(open_directory(current_directory, "/proc/self/fd")).size();
}

class Churn : public ApiTest {
 protected:
  /// One process's share: every `process_count`th of `kinds`.
  void work(const std::vector<Kind>& kinds, int process) const {
    const SandboxFactory factory = open_factory();
    // The library keeps a few descriptors for as long as the process lives.
    live(factory, fmt::format("first-{}", process), Kind::allow_list);
    const std::size_t descriptors = count_descriptors();

    std::vector<std::future<void>> threads;
    threads.reserve(threads_in_each);
    for (int thread = 0; thread < threads_in_each; ++thread) {
      threads.push_back(std::async(std::launch::async, [&, thread] {
        for (std::size_t index = process + thread * process_count;
             index < kinds.size() && !HasFailure(); index += process_count * threads_in_each) {
          live(factory, fmt::format("life-{}", index), kinds[index]);
        }
      }));
    }
    for (std::future<void>& thread : threads) {
      EXPECT_NO_THROW(thread.get());
    }
    EXPECT_EQ(count_descriptors(), descriptors);
    EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1) << "the library has left us a child";
  }

  static std::string rules() { return must_run({"nft", "list", "ruleset"}); }
};

TEST_F(Churn, LeavesNothingBehind) {
  REQUIRE_HOST_ROOT("use NAT");
  REQUIRE_PROGRAM("nft");
  // This is the setting of the test's own network namespace, which has no route out.
  write_setting(current_directory, "/proc/sys/net/ipv4/ip_forward", "1");
  const std::string id = start({"--network", "unrestricted", "--agent"});
  EXPECT_EQ(rules().empty(), inspect(id).text("/network/route") != "nat");
  store.must({"workspace", "rm", "-f", id});
  Leftovers leftovers(store.root());

  std::mt19937 generator = seeded_generator();
  std::discrete_distribution<int> pick(shares.begin(), shares.end());
  std::vector<Kind> kinds(soaking() ? 10'000 : 128);
  std::ranges::generate(kinds, [&] { return static_cast<Kind>(pick(generator)); });

  std::vector<Child> workers;
  for (int process = 0; process < process_count; ++process) {
    const pid_t worker = check(::fork(), "start a worker");
    if (worker == 0) {
      EXPECT_NO_THROW(work(kinds, process));
      ::_exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    workers.emplace_back(worker);
  }
  for (Child& worker : workers) {
    EXPECT_EQ(wait_for_status(worker), 0);
  }

  EXPECT_THAT(leftovers.in_the_end(), IsEmpty());
  EXPECT_EQ(rules(), "");
  fmt::print("{} lifecycles\n", kinds.size());
}

}  // namespace
}  // namespace hutch::test
