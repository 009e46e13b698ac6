// hutch-viewer shows one desktop to the browsers of the host, for as long as its sandbox runs.

#include <cstdlib>

#include "base/error.hpp"
#include "base/helper.hpp"
#include "runtime/desktop/viewer/server.hpp"

int main() {
  using namespace hutch;
  Channel starter(Fd(helper_channel_fd), "the starter");
  try {
    desktop::viewer::run(starter);
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    starter.send_error(with_context("the viewer", current_error()));
    return EXIT_FAILURE;
  }
}
