// The library's image calls, and the pulls that starting a sandbox makes.

#include <atomic>
#include <future>

#include "base/file_lock.hpp"
#include "base/files.hpp"
#include "hutch/hutch.hpp"
#include "tests/images/support/pull_fixture.hpp"

namespace hutch::test {
namespace {

class ImageApi : public PullTest {
 protected:
  [[nodiscard]] ImageStore open() const { return ImageStore::open(store.root()).value(); }

  [[nodiscard]] SandboxConfig config_for(const FakeRegistry& registry) const {
    return {.image_name = registry.host() + "/team/app", .image_tag = "1", .root = store.root()};
  }

  static TestImage runnable(const std::string& text) {
    return TestImage::of({busybox_layer(), Layer().file("text", text).tar()});
  }
};

TEST_F(ImageApi, APruneThatWaitsForAPullCanBeInterrupted) {
  const ImageStore images = open();
  const FileLock as_a_pull_holds = FileLock::acquire(
      open_directory(current_directory, store.root() + "/images"), FileLock::Mode::shared);
  const InterruptScope at_once([] { return true; });
  EXPECT_EQ(images.prune().error().error_number(), ECANCELED);
}

using RunVerb = ImageApi;

TEST_F(RunVerb, PullsAsItsPolicySays) {
  std::atomic<bool> updated = false;
  const TestImage newer = runnable("newer");
  TestImage both = runnable("older");
  both.blobs.insert(newer.blobs.begin(), newer.blobs.end());
  const FakeRegistry registry(both, [&](const Request& request) {
    return updated && request.target.ends_with("/1") ? MaybeReply({200, newer.manifest})
                                                     : std::nullopt;
  });
  const auto run_with = [&](const Words& flags) {
    return hutch(Words{"run", "--rm"} + flags + Words{name_in(registry), "cat", "/text"});
  };
  EXPECT_THAT(run_with({"--pull", "never"}), Refuses("pull or load it first"));
  EXPECT_THAT(registry.requests(), IsEmpty());
  EXPECT_THAT(run_with({}), Prints("older"));
  updated = true;
  EXPECT_THAT(run_with({}), Prints("older"));
  EXPECT_THAT(run_with({"--pull", "always"}), Prints("newer"));
}

TEST_F(ImageApi, GetInstancePullsWhatIsMissingAndMayBeTriedAgain) {
  const auto missing = SandboxFactory::get_instance(
      config_for(FakeRegistry(image, [](const Request&) { return Reply{404}; })));
  ASSERT_FALSE(missing);
  EXPECT_EQ(missing.error().code(), ErrorCode::not_found);

  const FakeRegistry registry(runnable("pulled"));
  const Sandbox sandbox =
      SandboxFactory::get_instance(config_for(registry))->run("session").value();
  EXPECT_EQ(sandbox.exec({"cat", "/text"})->communicate()->out, "pulled");
}

TEST_F(ImageApi, FactoriesThatRaceShareOnePull) {
  const FakeRegistry registry(image);
  std::vector<std::future<Result<SandboxFactory>>> factories(8);
  for (auto& factory : factories) {
    factory = std::async(std::launch::async, SandboxFactory::open, config_for(registry));
  }
  for (auto& factory : factories) {
    EXPECT_TRUE(factory.get());
  }
  EXPECT_THAT(registry.ranges_asked_of(image.config), SizeIs(1));
}

TEST_F(ImageApi, PullsTagsSavesRemovesAndLoads) {
  const ImageStore images = open();
  const FakeRegistry registry(image);
  EXPECT_EQ(images.pull(name_in(registry))->id, image.id());
  ASSERT_TRUE(images.tag(image.id(), "mine"));
  ASSERT_TRUE(images.save({"mine", name_in(registry)}, host / "saved.tar"));
  EXPECT_THAT(images.remove("mine")->names, ElementsAre("docker.io/library/mine:latest"));
  EXPECT_THAT(images.prune(true)->ids, ElementsAre(image.id()));
  EXPECT_THAT(images.list().value(), IsEmpty());

  const std::vector<ImageInfo> loaded = images.load(host / "saved.tar").value();
  ASSERT_THAT(loaded, SizeIs(1));
  EXPECT_THAT(loaded[0].names,
              UnorderedElementsAre("docker.io/library/mine:latest", name_in(registry)));
  EXPECT_EQ(images.find("mine")->size, image.layers[0].size() + image.layers[1].size());
}

TEST_F(ImageApi, ImportsAndCommits) {
  const ImageStore images = open();
  ASSERT_TRUE(images.import_rootfs(host.write("rootfs.tar", busybox_layer()), "base"));
  const Sandbox sandbox =
      SandboxFactory::open({.image_name = "base", .root = store.root()})->run("session").value();
  ASSERT_TRUE(sandbox.exec({"touch", "/added"})->communicate());
  EXPECT_THAT(images.commit("session", "new")->names, ElementsAre("docker.io/library/new:latest"));
  EXPECT_THAT(tree_of("new"), Contains(testing::Key("added")));
  EXPECT_EQ(images.remove("base").error().code(), ErrorCode::conflict);
}

TEST_F(ImageApi, LogsInAndOut) {
  const FakeRegistry registry(image, require_password);
  const RegistryOptions options{.auth_file = host / "auth.json"};
  const ImageStore images = open();
  EXPECT_FALSE(images.login(registry.host(), "user", "wrong", options));
  ASSERT_TRUE(images.login(registry.host(), "user", "secret", options));
  EXPECT_TRUE(images.pull(name_in(registry), {.registry = options}));
  ASSERT_TRUE(images.logout(registry.host(), options));
  EXPECT_FALSE(images.pull(name_in(registry), {.registry = options}));
}

TEST_F(ImageApi, ReturnsErrorsThatAProgramCanTellApart) {
  const ImageStore images = open();
  EXPECT_EQ(images.find("absent").error().code(), ErrorCode::not_found);
  EXPECT_EQ(images.commit("absent", "new").error().code(), ErrorCode::not_found);
  EXPECT_EQ(images.load("-").error().error_number(), ENOENT);
  EXPECT_EQ(images.pull("Upper").error().code(), ErrorCode::invalid_argument);
  EXPECT_EQ(images.save({}, host / "none.tar").error().code(), ErrorCode::invalid_argument);
  EXPECT_FALSE(ImageStore::open(host.write("file", "")));
}

}  // namespace
}  // namespace hutch::test
