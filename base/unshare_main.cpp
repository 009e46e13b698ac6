#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/channel.hpp"
#include "base/debug.hpp"
#include "base/error.hpp"
#include "base/fork.hpp"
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
    Fd existing;
    if (argc > 4 && std::strcmp(argv[1], join_flag) == 0) {
      existing = Fd(parse_integer<int>(argv[2]).value_or(-1));
      argv += 2;
    }
    const bool seals = argc > 3 && std::strcmp(argv[1], seal_flag) == 0;
    argv += seals ? 1 : 0;
    Fd sealed;
    const auto seal = [&] {
      if (seals) {
        // The program's mount can be copied only in a mount namespace that we own.
        run_in_vfork({.flags = CLONE_NEWNS}, [&] { sealed = open_sealed_program(argv[1]); });
      }
    };
    if (existing) {
      check(::setns(std::exchange(existing, {}).get(), CLONE_NEWUSER), "join a user namespace");
      seal();
    } else {
      enter_own_user_namespace(seal);
    }
    if (std::strcmp(argv[1], remove_flag) != 0) {
      sealed ? ::fexecve(sealed.get(), argv + 2, environ) : ::execv(argv[1], argv + 2);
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
