// Prints how many milliseconds each of COUNT calls of `exec true` takes through the library.
//
//   exec_timer STORE SESSION COUNT
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include <hutch/hutch.hpp>

namespace {

bool time_commands(const hutch::Sandbox& sandbox, int count) {
  using Clock = std::chrono::steady_clock;
  // The first only warms up.
  for (int done = 0; done <= count; ++done) {
    const Clock::time_point start = Clock::now();
    if (sandbox.exec({"true"})->communicate()->status.code != 0) {
      return false;
    }
    const std::chrono::duration<double, std::milli> taken = Clock::now() - start;
    if (done > 0) {
      std::cout << taken.count() << '\n';
    }
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  if (words.size() != 4) {
    std::cerr << "usage: exec_timer STORE SESSION COUNT\n";
    return EXIT_FAILURE;
  }
  hutch::SandboxConfig config{.image_name = "hutch:base"};
  config.root = words[1];
  const auto sandboxes = hutch::SandboxFactory::open(config)->list(true);
  for (const hutch::Sandbox& sandbox : *sandboxes) {
    if (sandbox.session_id() == words[2]) {
      return time_commands(sandbox, std::stoi(words[3])) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
  }
  std::cerr << "there is no such session\n";
  return EXIT_FAILURE;
}
