// Pulls from a registry that is slow, redirects, fails or lies.

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <mutex>

#include "tests/images/support/network.hpp"
#include "tests/images/support/processes.hpp"
#include "tests/images/support/pull_fixture.hpp"

namespace hutch::test {
namespace {

using Pull = PullTest;

/// Lets threads wait until enough of them have arrived.
class Meeting {
 public:
  void arrive() {
    const std::lock_guard lock(mutex_);
    ++arrived_;
    changed_.notify_all();
  }

  bool await(int count) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, test_timeout / 2, [&] { return arrived_ >= count; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int arrived_ = 0;
};

TEST_F(Pull, FetchesLayersInParallel) {
  Meeting downloads;
  const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
    if (request.asks_for(image.layers[0]) || request.asks_for(image.layers[1])) {
      downloads.arrive();
      EXPECT_TRUE(downloads.await(2));
    }
    return {};
  });
  expect_pull(registry);
}

TEST_F(Pull, UnpacksALayerBeforeTheOneBelowHasCome) {
  const std::string upper = Layer().file("early").tar();
  const auto has_early_file = [&] {
    std::error_code changing;
    for (std::filesystem::recursive_directory_iterator entry(store.root(), changing), end;
         !changing && entry != end; entry.increment(changing)) {
      if (entry->path().filename() == "early") {
        return true;
      }
    }
    return false;
  };
  const FakeRegistry registry(
      TestImage::of({big_layer, upper}), [&](const Request& request) -> MaybeReply {
        EXPECT_TRUE(!request.asks_for(big_layer) || eventually(has_early_file));
        return {};
      });
  EXPECT_THAT(pull(registry), Succeeds());
  EXPECT_THAT(tree_of(name_in(registry)), SizeIs(2));
}

TEST_F(Pull, ReportsABadLayerWithoutWaitingForTheOneAbove) {
  const std::string bad(2048, 'x');
  Meeting refused;
  const FakeRegistry registry(TestImage::of({bad, big_layer}),
                              [&](const Request& request) -> MaybeReply {
                                EXPECT_TRUE(!request.asks_for(big_layer) || refused.await(1));
                                return {};
                              });
  expect_refusal(registry, "layer 1 of 2");
  refused.arrive();
}

TEST_F(Pull, FetchesALayerOnceAndOnlyIfTheStoreLacksIt) {
  load(TestImage::of({big_layer}));
  const std::string repeated = Layer().file("small").tar();
  const FakeRegistry registry(TestImage::of({repeated, big_layer, repeated}));
  EXPECT_THAT(pull(registry), Succeeds());
  EXPECT_THAT(registry.ranges_asked_of(big_layer), IsEmpty());
  EXPECT_THAT(registry.ranges_asked_of(repeated), SizeIs(1));
  EXPECT_THAT(tree_of(name_in(registry)), SizeIs(2));
}

TEST_F(Pull, FindsTheHostsImageAmongAttestationsAndNestedIndexes) {
  const TestImage foreign = TestImage::index_of(
      {{image_saying("foreign", {.architecture = "mips64le"}), platform_member("mips64le")}});
  const TestImage nested = TestImage::index_of(
      {{image_saying("attestation"),
        R"("annotations":{"vnd.docker.reference.type":"attestation-manifest"})"},
       {image_saying("windows"), platform_member(host_architecture(), "windows")},
       {image, ""}});
  expect_pull(FakeRegistry(
      TestImage::index_of({{image_saying("sbom"), platform_member("unknown", "unknown")},
                           {image_saying("signature"), R"("artifactType":"a/b")"},
                           {foreign, ""},
                           {nested, ""}})));
}

TEST_F(Pull, ResumesWhereAConnectionWasCut) {
  const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
    Reply reply = registry.usual_reply(request);
    if (reply.body.size() > 120'000) {
      reply.cut_after = 120'000;
    }
    return reply;
  });
  expect_pull(registry);
  EXPECT_THAT(registry.ranges_asked_of(big_layer),
              ElementsAre("", "bytes=120000-", "bytes=240000-"));
}

TEST_F(Pull, CopesWithAServerThatIgnoresTheRange) {
  const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
    if (!request.asks_for(big_layer)) {
      return {};
    }
    return Reply{.body = big_layer,
                 .cut_after = request.range.empty() ? std::optional(1000) : std::nullopt};
  });
  expect_pull(registry);
  EXPECT_THAT(registry.ranges_asked_of(big_layer), ElementsAre("", "bytes=1000-"));
}

TEST_F(Pull, BacksOffAfter429And5xx) {
  std::atomic<int> count = 0;
  const FakeRegistry registry(image, [&](const Request& /*request*/) -> MaybeReply {
    const int number = count++;
    if (number == 0) {
      return Reply{.status = 429, .headers = {{"Retry-After", "1"}}};
    }
    return number % 2 == 0 ? MaybeReply(Reply{503}) : std::nullopt;
  });
  const Outcome outcome = pull(registry);
  EXPECT_THAT(outcome, Succeeds());
  EXPECT_THAT(outcome.err, AllOf(testing::ContainsRegex("Retrying in 1000 ms: [^\n]*HTTP 429"),
                                 testing::ContainsRegex("Retrying in 200 ms: [^\n]*HTTP 503")));
}

TEST_F(Pull, GivesUpOnAServerThatKeepsFailing) {
  const FakeRegistry registry(image, [&](const Request& request) {
    return request.asks_for(image.layers[1]) ? MaybeReply(Reply{502}) : std::nullopt;
  });
  expect_refusal(registry, "HTTP 502");
  EXPECT_THAT(registry.ranges_asked_of(image.layers[1]), SizeIs(6));
}

TEST_F(Pull, DoesNotWaitOutALongBanOrRetryWhatIsMissing) {
  const FakeRegistry banning(image, [](const Request& /*request*/) {
    return Reply{
        429, R"({"errors":[{"message":"pull limit\u001b[2J"}]})", {{"Retry-After", "3600"}}};
  });
  expect_refusal(banning, "pull limit\\x1b[2J");
  EXPECT_THAT(banning.requests(), SizeIs(1));

  TestImage incomplete = image;
  incomplete.blobs.erase(digest_of(big_layer));
  const FakeRegistry lacking(incomplete);
  expect_refusal(lacking, "blob unknown");
  EXPECT_THAT(lacking.ranges_asked_of(big_layer), SizeIs(1));
}

TEST_F(Pull, RefusesContentThatDiffersFromItsDescriptor) {
  const auto serving = [&](const std::string& original, const std::string& instead) {
    TestImage altered = image;
    altered.blobs[digest_of(original)] = instead;
    return FakeRegistry(altered);
  };
  std::string flipped = big_layer;
  flipped[1000] ^= 1;
  expect_refusal(serving(big_layer, flipped), "not " + digest_of(big_layer));
  expect_refusal(serving(big_layer, big_layer + "more"), "larger than the");
  expect_refusal(serving(image.config, std::string(image.config.size(), ' ')), "not " + image.id());

  const FakeRegistry swapped = serving(image.manifest, image_saying("other").manifest);
  EXPECT_THAT(hutch({"pull", swapped.host() + "/app@" + digest_of(image.manifest)}),
              Refuses("not " + digest_of(image.manifest)));
}

TEST_F(Pull, RefusesWhatIsBeyondTheLimitsBeforeFetchingALayer) {
  TestImage padded = image;
  padded.manifest.append(4 << 20, ' ');
  expect_refusal(FakeRegistry(padded), "larger than the limit of 4 MiB");

  const FakeRegistry deep(TestImage::of(Words(257, image.layers[1])));
  expect_refusal(deep, "more than the limit of 256");
  EXPECT_THAT(deep.ranges_asked_of(image.layers[1]), IsEmpty());
}

TEST_F(Pull, FollowsOnlyABoundedNumberOfRedirectsToHttp) {
  const auto redirecting = [&](const std::string& location) {
    return FakeRegistry(image, [=](const Request& /*request*/) {
      return Reply{.status = 307, .headers = {{"Location", location}}};
    });
  };
  expect_refusal(redirecting("/again"), "redirects more than 10 times");
  expect_refusal(redirecting("file://" + host.write("manifest", image.manifest)),
                 "not a plain HTTP");

  const FakeRegistry remote(image, {}, remote_address());
  expect_refusal(redirecting(remote.url("/v2/app/manifests/1")), "which has no TLS");
  EXPECT_THAT(remote.requests(), IsEmpty());
}

TEST_F(Pull, NeedsLeaveForPlainHttpBeyondLoopback) {
  const FakeRegistry registry(image, {}, remote_address());
  expect_refusal(registry, "pass --plain-http");
  EXPECT_THAT(registry.requests(), IsEmpty());
  expect_pull(registry, {"--plain-http"});
  expect_pull(registry, {}, {"HUTCH_PLAIN_HTTP=other.example," + registry.host()});
}

TEST_F(Pull, UsesHttpProxyButNotForLoopback) {
  const FakeRegistry proxy(image);
  const FakeRegistry remote(image, {}, remote_address());
  expect_pull(remote, {"--plain-http"}, {"HTTP_PROXY=" + proxy.url()});
  EXPECT_THAT(remote.requests(), IsEmpty());

  const std::size_t proxied = proxy.requests().size();
  expect_pull(FakeRegistry(image), {}, {"http_proxy=" + proxy.url()});
  EXPECT_THAT(proxy.requests(), SizeIs(proxied));
}

TEST_F(Pull, BypassesTheProxyForWhatNoProxyNames) {
  const HostsFile hosts(
      host.write("hosts", remote_address() + " images.corp.test\n127.0.0.1 proxy.test\n"));
  const FakeRegistry proxy(image);
  const FakeRegistry remote(image, {}, remote_address());
  const auto port_of = [](const FakeRegistry& server) {
    return server.host().substr(server.host().find(':'));
  };
  const std::string name = "images.corp.test" + port_of(remote);
  const auto pull_with = [&](const std::string& no_proxy) {
    store.must({"pull", "--plain-http", name + "/app"},
               {.environment = {"HTTP_PROXY=proxy.test" + port_of(proxy), "NO_PROXY=" + no_proxy}});
  };
  for (const std::string& no_proxy : Words{"*.corp.test", name, "other.test, .corp.test"}) {
    pull_with(no_proxy);
    EXPECT_THAT(proxy.requests(), IsEmpty()) << no_proxy;
  }
  const std::size_t direct = remote.requests().size();
  pull_with("images.corp.test:1");
  EXPECT_THAT(remote.requests(), SizeIs(direct));
}

TEST_F(Pull, TalksToTheRegistryFromAConfinedProcess) {
  Meeting steps;
  const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
    if (request.asks_for(big_layer)) {
      steps.arrive();
      steps.await(2);
    }
    return {};
  });
  Subprocess puller(store.command({"pull", name_in(registry)}));
  ASSERT_TRUE(steps.await(1));
  expect_powerless(await_filtered(puller.pid(), "hutch-registry"));
  steps.arrive();
  EXPECT_THAT(puller.finish(), Succeeds());
}

TEST_F(Pull, TriesMirrorsInOrderBeforeTheRegistry) {
  const FakeRegistry origin(image);
  const FakeRegistry mirror(image);
  TestImage incomplete = image;
  incomplete.blobs.erase(digest_of(big_layer));
  const FakeRegistry broken(incomplete);

  expect_pull(origin,
              {"--registry-mirror", broken.host(), "--registry-mirror", mirror.url("/cache/")});
  EXPECT_EQ(mirror.requests().at(0).target, "/v2/cache/team/app/manifests/1");
  EXPECT_THAT(origin.requests(), IsEmpty());
  expect_pull(origin, {}, {"HUTCH_REGISTRY_MIRRORS=" + origin.host() + "=" + broken.host()});
  EXPECT_THAT(broken.ranges_asked_of(big_layer), SizeIs(2));
  EXPECT_THAT(origin.ranges_asked_of(big_layer), SizeIs(1));
}

TEST_F(Pull, AMirrorWithoutARegistryIsForDockerHubOnly) {
  const FakeRegistry mirror(image);
  const Words setting = {"HUTCH_REGISTRY_MIRRORS=" + mirror.url()};
  expect_pull(FakeRegistry(image), {}, setting);
  EXPECT_THAT(mirror.requests(), IsEmpty());
  EXPECT_THAT(hutch({"pull", "ubuntu"}, {.environment = setting}), Succeeds());
  EXPECT_EQ(mirror.requests().at(0).target, "/v2/library/ubuntu/manifests/latest");
}

TEST_F(Pull, KilledHalfwayLeavesNoImage) {
  for (const bool worker_too : {false, true}) {
    Meeting steps;
    const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
      Reply reply = registry.usual_reply(request);
      if (request.asks_for(big_layer) && request.range.empty()) {
        reply.cut_after = big_layer.size() / 2;
      } else if (request.asks_for(big_layer)) {
        steps.arrive();
        steps.await(2);
      }
      return reply;
    });
    // The end of a pid namespace's first process kills all the others at once.
    const Words wrapper = worker_too ? Words{"unshare", "--pid", "--kill-child"} : Words{};
    Subprocess puller(wrapper + store.command({"pull", name_in(registry)}));
    ASSERT_TRUE(steps.await(1));
    puller.signal(SIGKILL);
    EXPECT_EQ(puller.finish().status, -SIGKILL);
    steps.arrive();

    EXPECT_THAT(holdings(), Each(testing::StartsWith("scratch/")));
    EXPECT_TRUE(worker_too || holdings().empty()) << "a worker that lives must clear up";
    expect_pull(registry);
    EXPECT_THAT(holdings(), IsEmpty());
  }
}

TEST_F(Pull, TwiceAtOnceGivesOneImage) {
  Meeting pullers;
  const FakeRegistry registry(image, [&](const Request& request) -> MaybeReply {
    if (request.asks_for(big_layer)) {
      pullers.arrive();
      EXPECT_TRUE(pullers.await(2));
    }
    return {};
  });
  Subprocess first(store.command({"pull", name_in(registry)}));
  EXPECT_THAT(pull(registry), Succeeds());
  EXPECT_THAT(first.finish(), Succeeds());
  EXPECT_THAT(store.entries("images/layers"), SizeIs(2));
  EXPECT_THAT(store.entries("images/scratch"), IsEmpty());
  EXPECT_THAT(tree_of(name_in(registry)), SizeIs(2));
}

TEST_F(Pull, DrawsBarsOnATerminalOnly) {
  const FakeRegistry registry(image);
  const Outcome on_terminal =
      run({"script", "-qec", R"("$HUTCH" pull "$NAME")", "/dev/null"},
          {.environment = {"HUTCH=" + built_file("bin/hutch"), "HUTCH_ROOT=" + store.root(),
                           "NAME=" + name_in(registry), "TERM=xterm", "SHELL=/bin/sh"}});
  EXPECT_THAT(on_terminal,
              Prints(testing::ContainsRegex("downloading +\\[[= ]{24}\\] .* of 294.5 KiB")));

  store.must({"prune", "-a"});
  EXPECT_THAT(pull(registry).err,
              AllOf(HasSubstr("downloaded, 294.5 KiB"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(pull(registry, {"-q"}).err, IsEmpty());
}

}  // namespace
}  // namespace hutch::test
