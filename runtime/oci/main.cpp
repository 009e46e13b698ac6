#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/helper.hpp"
#include "base/text.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/oci/container.hpp"
#include "runtime/oci/verbs.hpp"
#include "runtime/security/seccomp_filter.hpp"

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

/// A container whose program is /proc/self/exe gets to open ours, and as root could rewrite it.
/// So unless this process runs from a file that cannot be written, it starts again from one.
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

std::string help() {
  std::string text = fmt::format("{}.\n\nUsage: hutch-oci [FLAG...] COMMAND\n\n", program_summary);
  for (const Verb& verb : verbs()) {
    text += fmt::format("  {:12}{}\n", verb.name, verb.summary);
  }
  return fmt::format("{}\n{}\n'hutch-oci COMMAND --help' describes a command.\n", text,
                     describe_flags(global_flags()));
}

std::string usage(const Verb& verb) {
  return fmt::format("hutch-oci {}{} {}", verb.name, verb.flags.empty() ? "" : " [FLAG...]",
                     verb.operands);
}

const Verb& find_verb(const std::string& name) {
  const auto found = std::ranges::find(verbs(), name, &Verb::name);
  if (found == verbs().end()) {
    fail(ErrorCode::invalid_argument, "there is no command {}; see --help", quote(name));
  }
  return *found;
}

bool takes_rest(const Verb& verb) {
  return verb.operands.ends_with("...]");
}

void check_operands(const Verb& verb, std::size_t count) {
  const std::size_t most = verb.operands.empty() ? 0 : split(verb.operands, ' ').size();
  if ((count == 0 && most > 0) || (count > most && !takes_rest(verb))) {
    fail(ErrorCode::invalid_argument, "usage: {}", usage(verb));
  }
}

/// `log` and `failure_status` are set as soon as they are known.
int dispatch(const std::vector<std::string>& words, Log& log, int& failure_status) {
  const Arguments global(std::span{words}.subspan(words.empty() ? 0 : 1), global_flags(), true);
  log = Log(global.value("log"), global.choice("log-format", {"text", "json"}) == "json");
  if (global.has("version")) {
    cli::print(fmt::format("hutch-oci version {}\nspec: {}\nlibseccomp: {}\n", HUTCH_VERSION,
                           specification_version, security::libseccomp_version()));
    return 0;
  }
  if (global.has("help") || global.operands().empty() || global.operands().front() == "help") {
    cli::print(help());
    return 0;
  }
  const Verb& verb = find_verb(global.operands().front());
  Arguments arguments(std::span(global.operands()).subspan(1), verb.flags, takes_rest(verb));
  if (arguments.has("help")) {
    cli::print(fmt::format("{}.\n\nUsage: {}\n\n{}", verb.summary, usage(verb),
                           describe_flags(verb.flags)));
    return 0;
  }
  check_operands(verb, arguments.operands().size());
  if (verb.run == exec) {
    failure_status = 255;  // As in runc, so that it is not taken for the command's own.
  }
  if (verb.enters) {
    continue_from_sealed_program(words);
  }
  return verb.run({global.has("root") ? global.value("root") : default_root(),
                   global.has("systemd-cgroup"), log, std::move(arguments)});
}

}  // namespace
}  // namespace hutch::oci

int main(int argc, char** argv) {
  hutch::oci::Log log;
  int failure_status = 1;
  try {
    hutch::fill_standard_fds();
    ::umask(022);
    (void)std::signal(SIGCHLD, SIG_DFL);
    return hutch::oci::dispatch({argv, argv + argc}, log, failure_status);
  } catch (const std::exception&) {
    log.report(hutch::current_error());
    return failure_status;
  }
}
