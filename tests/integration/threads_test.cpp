// scripts/test also runs these under ThreadSanitizer.

#include <future>
#include <latch>

#include "tests/integration/support/api_fixture.hpp"

namespace hutch::test {
namespace {

constexpr int thread_count = 16;

/// Lets all threads go at once. What one throws is thrown here.
void in_threads(const std::function<void(int)>& work) {
  std::latch gate(thread_count);
  std::vector<std::future<void>> threads;
  threads.reserve(thread_count);
  for (int index = 0; index < thread_count; ++index) {
    threads.push_back(std::async(std::launch::async, [&, index] {
      gate.arrive_and_wait();
      work(index);
    }));
  }
  for (std::future<void>& thread : threads) {
    thread.get();
  }
}

class Threads : public ApiTest {
 protected:
  void run_whole_sessions(int rounds) {
    const SandboxFactory factory = open_factory();
    in_threads([&](int index) {
      for (int round = 0; round < rounds; ++round) {
        const std::string name = std::to_string(index) + "-" + std::to_string(round);
        const Sandbox sandbox =
            must(factory.run(name, index % 2 == 0 ? std::optional(0) : std::nullopt));
        must(sandbox.upload_file(host.write(name, name), "/in"));
        EXPECT_EQ(output_of(sandbox, sh("ls /in; rev /in/* >/out")), name + "\n");
        must(sandbox.download_file("/out", host / name));
        EXPECT_THAT(host.read(name), StartsWith(std::string(name.rbegin(), name.rend())));
        EXPECT_THAT(must(factory.list(round % 2 == 0)),
                    Contains(testing::Property(&Sandbox::session_id, name)));
        must(round % 2 == 0 ? sandbox.remove() : factory.remove(name));
      }
    });
    EXPECT_THAT(must(factory.list()), IsEmpty());
    EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
    EXPECT_THAT(store.entries("sessions"), IsEmpty());
  }
};

using FullThreads = Threads;

TEST_F(Threads, RunExecCopyAndRemoveThroughOneFactory) {
  run_whole_sessions(4);
}

TEST_F(FullThreads, RunExecCopyAndRemoveThroughOneFactory) {
  run_whole_sessions(100);
}

TEST_F(Threads, RacingForOneIdGivesOneSandbox) {
  const SandboxFactory factory = open_factory();
  Words ids(thread_count);
  in_threads([&](int index) { ids[index] = must(factory.run("shared")).container_id(); });
  EXPECT_THAT(store.entries("sandboxes"), ElementsAre(ids[0]));
  EXPECT_THAT(ids, testing::Each(ids[0]));
}

TEST_F(Threads, RunAndRemoveOfOneIdNeverTripOverEachOther) {
  const SandboxFactory factory = open_factory();
  in_threads([&](int) {
    for (int round = 0; round < 4; ++round) {
      must(factory.run("shared"));
      if (const Result<void> removal = factory.remove("shared"); !removal) {
        EXPECT_THAT(removal, FailsWith(ErrorCode::not_found, "shared"));
      }
    }
  });
  EXPECT_THAT(store.entries("sandboxes"), IsEmpty());
}

TEST_F(Threads, ShareOneSandbox) {
  const Sandbox sandbox = must(open_factory().run("box"));
  in_threads([&](int index) {
    const std::string data = noise(mebibyte / 4 + index);
    const Process process = must(sandbox.exec({"cat"}, {.in = Input::pipe}));
    EXPECT_TRUE(must(process.communicate(data)).out == data);
  });
}

TEST_F(Threads, ShareOneProcess) {
  const Process process = must(must(open_factory().run("box")).exec({"cat"}, {.in = Input::pipe}));
  const std::string data = noise(mebibyte);
  in_threads([&](int index) {
    if (index == 0) {
      must(process.write(data));
    } else if (index == 1) {
      std::string echoed;
      while (echoed.size() < data.size()) {
        const std::string chunk = must(process.read_out());
        ASSERT_FALSE(chunk.empty());
        echoed += chunk;
      }
      EXPECT_TRUE(echoed == data);
      must(process.kill());
    }
    EXPECT_EQ(must(process.wait()).signal, SIGKILL);
  });
}

}  // namespace
}  // namespace hutch::test
