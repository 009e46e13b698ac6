#include "sandbox_fixture.hpp"

namespace {

using Installer = SandboxFixture;

TEST_F(Installer, MayWreckItsSystem) {
  EXPECT_EQ(shell("rm /etc/passwd").status.code, 0);
  EXPECT_NE(shell("cat /etc/passwd").status.code, 0);
}

TEST_F(Installer, StartsFromTheImageEachTime) {
  EXPECT_EQ(shell("id -un").out, "root\n");
}

class ReadOnlySystem : public SandboxFixture {
  [[nodiscard]] hutch::SandboxConfig config() const override {
    hutch::SandboxConfig config = SandboxFixture::config();
    config.read_only = true;
    return config;
  }
};

TEST_F(ReadOnlySystem, RefusesToBeChanged) {
  EXPECT_EQ(shell("touch /new").out, "touch: /new: Read-only file system\n");
}

}  // namespace
