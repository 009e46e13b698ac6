#pragma once

#include <cstdlib>
#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace hutch::test {

/// Whether scripts/soak asks for the long version of each test.
inline bool soaking() {
  return std::getenv("HUTCH_SOAK") != nullptr;
}

/// Differs from run to run, and says how to get the same again.
inline std::mt19937 seeded_generator() {
  const int seed = testing::UnitTest::GetInstance()->random_seed();
  fmt::print("--gtest_random_seed={}\n", seed);
  return std::mt19937(seed);
}

}  // namespace hutch::test
