cmake_minimum_required(VERSION 3.25)
project(hutch_gtest_example LANGUAGES CXX)

if(NOT TARGET hutch::hutch)
  find_package(hutch REQUIRED)
endif()
find_package(GTest REQUIRED)

add_executable(example_test example_test.cpp)
target_link_libraries(example_test PRIVATE hutch::hutch GTest::gtest_main)
