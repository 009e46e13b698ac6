#include "runtime/sandbox/client/readiness.hpp"

#include <algorithm>
#include <thread>

#include "base/interrupt.hpp"
#include "netns/namespace.hpp"

namespace hutch::sandbox {

void wait_for_port(const Handle& sandbox, std::uint16_t port, std::chrono::milliseconds timeout) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  // The kernel has no event for a new listener, and a trial connection would disturb the server.
  for (auto pause = 1ms; !netns::has_listener(sandbox.running_state().pid, port);
       pause = std::min(pause * 2, 20ms)) {
    if (std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start) >=
        timeout) {
      fail(ErrorCode::timed_out, "nothing in the sandbox {} listens on port {} after {} ms",
           quote(sandbox.record().name), port, timeout.count());
    }
    throw_if_interrupted();
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace hutch::sandbox
