#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/own_namespace.hpp"
#include "base/remove_tree.hpp"

int main(int argc, char** argv) {
  using namespace hutch;
  const Channel caller(Fd(helper_channel_fd), "the caller");
  try {
    if (argc < 3) {
      return EXIT_FAILURE;
    }
    enter_own_user_namespace();
    if (std::strcmp(argv[1], remove_flag) != 0) {
      ::execv(argv[1], argv + 2);
      fail_errno("start {}", quote(argv[2]));
    }
    remove_tree(parent_of_removed, argv[2]);
    HUTCH_DEBUG("deleted a tree as root of the namespace");
    caller.send(Removed{});
    return EXIT_SUCCESS;
  } catch (const std::exception&) {
    caller.send_error(current_error());
    return EXIT_FAILURE;
  }
}
