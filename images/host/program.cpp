#include "images/host/program.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"

namespace hutch::images {

std::string ProgramResult::error_text() const {
  constexpr std::size_t most_lines = 8;
  const std::vector<std::string_view> lines = split(trim(errors.empty() ? output : errors), '\n');
  std::vector<std::string> last;
  std::transform(lines.end() - std::min(lines.size(), most_lines), lines.end(),
                 std::back_inserter(last), printable);
  return join(last, "\n  ");
}

ProgramResult run_program(const std::vector<std::string>& argv, std::string_view input) {
  const Fd in = make_memory_file("stdin", input);
  const Fd out = make_memory_file("stdout", {});
  const Fd err = make_memory_file("stderr", {});
  const bool succeeded = spawn({.argv = argv, .fds = {in, out, err}}).wait() == 0;
  return {succeeded, read_file(current_directory, proc_path(out)),
          read_file(current_directory, proc_path(err))};
}

std::string output_if_installed(const std::vector<std::string>& argv) {
  return find_in_path(argv.front()).empty() ? "" : run_program(argv).output;
}

std::vector<std::string> find_in_path(std::string_view name) {
  const char* search_path = std::getenv("PATH");
  std::vector<std::string> found;
  for (const std::string_view directory :
       split(search_path != nullptr ? search_path : "/usr/bin:/bin", ':')) {
    std::string path = fmt::format("{}/{}", directory, name);
    if (directory.starts_with('/') && ::access(path.c_str(), R_OK | X_OK) == 0) {
      found.push_back(std::move(path));
    }
  }
  return found;
}

}  // namespace hutch::images
