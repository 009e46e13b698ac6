#include "images/program.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/io.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"

namespace hutch::images {

std::string ProgramResult::complaint() const {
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

}  // namespace hutch::images
