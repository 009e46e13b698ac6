#include "runtime/oci/sealing.hpp"

#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/text.hpp"

namespace hutch::oci {
namespace {

constexpr const char* own_program = "/proc/self/exe";

bool is_sealed() {
  const Fd program = open_file(current_directory, own_program, O_RDONLY);
  struct statvfs mount {};
  check(::fstatvfs(program.get(), &mount), "examine this program");
  const int seals = ::fcntl(program.get(), F_GET_SEALS);
  return (mount.f_flag & ST_RDONLY) != 0 || (seals >= 0 && (seals & F_SEAL_WRITE) != 0);
}

}  // namespace

void continue_from_sealed_program(const std::vector<std::string>& argv) {
  if (is_sealed()) {
    ::prctl(PR_SET_NAME, "hutch-oci");
    return;
  }
  // The sealed file has no path to find helpers from.
  check(::setenv("HUTCH_HELPER_DIR", helper_path("").c_str(), 1), "set a variable");
  const Fd sealed = open_sealed_program(own_program);
  ::execveat(sealed.get(), "", c_strings(argv).data(), environ, AT_EMPTY_PATH);
  fail_errno("start this program from a sealed copy");
}

}  // namespace hutch::oci
