#pragma once

#include <string>

#include <gmock/gmock.h>

#include "tests/images/support/layer_builder.hpp"
#include "tests/images/support/test_image.hpp"
#include "tests/images/support/tree.hpp"
#include "tests/support/json_value.hpp"
#include "tests/support/matchers.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/test_store.hpp"

namespace hutch::test {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::SizeIs;
using testing::UnorderedElementsAre;

/// Fails as Hutch does, with `cause` in its message.
OutcomeMatcher Refuses(const std::string& cause);

/// Gives the commands that we start an empty home in `host`, and no mirrors, proxies or logins.
void hide_registry_settings(const TempDir& host);

/// Gives each test an empty store, and none of the host's registry settings.
class ImageTest : public testing::Test {
 protected:
  void SetUp() override;

  [[nodiscard]] Outcome hutch(const Words& arguments, const RunOptions& options = {}) const;
  /// Through an OCI layout.
  [[nodiscard]] Outcome try_load(const TestImage& image, const std::string& name = "test:latest");
  void load(const TestImage& image, const std::string& name = "test:latest");
  /// The merged files of an image in the store.
  [[nodiscard]] Tree tree_of(const std::string& image) const;
  /// Loads `layers` as one image, and returns its files.
  [[nodiscard]] Tree stacked(const std::vector<Layer>& layers);

  /// Of all the store's images, as `hutch images` has them.
  [[nodiscard]] Words names() const;
  [[nodiscard]] std::string id_of(const std::string& name) const;
  /// All that the store holds for images, whole or not, as "area/entry".
  [[nodiscard]] Words holdings() const;

  TempDir host;
  TestStore store;

 private:
  int layouts_ = 0;
};

/// Checks that `save` writes exactly these tars. `wrapper` is put before the command.
void expect_saved_layers(const TestStore& store, const std::string& image, const Words& tars,
                         const Words& wrapper = {});
/// Makes the store what release 0.1 would have made of `image`, whose uncompressed layers are
/// `tars`.
void revert_to_format_1(const TestStore& store, const TestImage& image, const Words& tars);

/// The tar of hutch:busybox.
const std::string& busybox_layer();

/// An image of one file, whose content is `text`.
TestImage image_saying(const std::string& text, const TestImage::Options& options = {});
Tree tree_saying(const std::string& text);

}  // namespace hutch::test
