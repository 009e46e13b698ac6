#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/helper.hpp"
#include "base/own_namespace.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"

int main(int argc, char** argv) {
  using namespace hutch;
  const Channel caller(Fd(helper_channel_fd), "the caller");
  try {
    if (argc < 3) {
      return EXIT_FAILURE;
    }
    if (argc > 4 && std::strcmp(argv[1], join_flag) == 0) {
      const Fd existing(parse_integer<int>(argv[2]).value_or(-1));
      check(::setns(existing.get(), CLONE_NEWUSER), "join a user namespace");
      argv += 2;
    } else {
      enter_own_user_namespace();
    }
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
