#pragma once

#include <optional>
#include <string>

#include "tests/images/support/fake_registry.hpp"
#include "tests/images/support/fixture.hpp"

namespace hutch::test {

using Request = FakeRegistry::Request;
using Reply = FakeRegistry::Reply;
using MaybeReply = std::optional<Reply>;

/// "user:secret"
inline constexpr const char* encoded = "dXNlcjpzZWNyZXQ=";
inline const std::string basic = std::string("Basic ") + encoded;

inline MaybeReply require_password(const Request& request) {
  if (request.authorization == basic) {
    return {};
  }
  return Reply{.status = 401, .headers = {{"WWW-Authenticate", R"(Basic realm="test")"}}};
}

class PullTest : public ImageTest {
 protected:
  static std::string name_in(const FakeRegistry& registry) {
    return registry.host() + "/team/app:1";
  }

  [[nodiscard]] Outcome pull(const FakeRegistry& registry, const Words& flags = {},
                             const Words& environment = {}) const {
    return hutch(Words{"pull", name_in(registry)} + flags, {.environment = environment});
  }

  /// Expects `image` to arrive whole, and removes it again.
  void expect_pull(const FakeRegistry& registry, const Words& flags = {},
                   const Words& environment = {}) const {
    ASSERT_THAT(pull(registry, flags, environment), Succeeds());
    EXPECT_EQ(id_of(name_in(registry)), image.id());
    EXPECT_THAT(tree_of(name_in(registry)),
                ElementsAre(testing::Key("big"), testing::Key("small")));
    store.must({"prune", "-a"});
  }

  void expect_refusal(const FakeRegistry& registry, const std::string& cause) const {
    EXPECT_THAT(pull(registry), Refuses(cause));
    EXPECT_THAT(holdings(), IsEmpty()) << cause;
  }

  const TestImage image = TestImage::of(
      {Layer().file("big", random_bytes(300'000)).tar(), Layer().file("small").tar()});
  const std::string big_layer = image.layers[0];
};

}  // namespace hutch::test
