#include <iostream>

#include <hutch/hutch.hpp>

int main() {
  auto factory = hutch::SandboxFactory::open({.image_name = "hutch:busybox"});
  auto sandbox = factory->run("consumer");
  std::cout << sandbox->exec({"echo", "from the library"})->communicate()->out;
  return sandbox->remove() ? 0 : 1;
}
