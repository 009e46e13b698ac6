#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <utility>

#include <gtest/gtest.h>

#include <hutch/hutch.hpp>

/// Gives each test a new sandbox. It goes when the test ends, or when the process does, however
/// that comes about.
class SandboxFixture : public testing::Test {
 protected:
  /// Override it for another image, or other limits.
  [[nodiscard]] virtual hutch::SandboxConfig config() const {
    return {.image_name = "hutch:busybox"};
  }

  void SetUp() override {
    hutch::SandboxConfig tied = config();
    tied.remove_on_exit = true;
    const auto factory = hutch::SandboxFactory::open(tied);
    ASSERT_TRUE(factory) << factory.error().message();
    auto started = factory->run(session_id());
    ASSERT_TRUE(started) << started.error().message();
    sandbox_ = std::move(*started);
  }

  void TearDown() override {
    if (sandbox_) {
      const auto removed = sandbox_->remove();
      EXPECT_TRUE(removed) << removed.error().message();
    }
  }

  [[nodiscard]] const hutch::Sandbox& sandbox() const { return sandbox_.value(); }

  /// Runs a script to its end. If it cannot be run, the test fails with Hutch's error.
  [[nodiscard]] hutch::Completed shell(const std::string& script) const {
    const auto process = sandbox().exec({"sh", "-c", script}, {.timeout = std::chrono::minutes(1)});
    if (!process) {
      throw hutch::Error(process.error());
    }
    auto completed = process->communicate();
    if (!completed) {
      throw hutch::Error(completed.error());
    }
    return std::move(*completed);
  }

 private:
  /// With the pid, test programs that run at once can share a store.
  static std::string session_id() {
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    return std::string(test.test_suite_name()) + '.' + test.name() + '-' +
           std::to_string(::getpid());
  }

  std::optional<hutch::Sandbox> sandbox_;
};
