#include "runtime/container/elf_class.hpp"

#include <elf.h>
#include <fcntl.h>
#include <linux/binfmts.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace hutch::container {
namespace {

/// Reads as much as the kernel does to tell what kind of program a file is.
std::string read_program_start(const std::string& path) {
  // The container can put a FIFO there at any time.
  const Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::string start(BINPRM_BUF_SIZE, '\0');
  start.resize(std::max<ssize_t>(::pread(file.get(), start.data(), start.size(), 0), 0));
  return start;
}

bool is_32_bit_x86(std::string_view start) {
  Elf32_Ehdr header{};
  std::memcpy(&header, start.data(), std::min(start.size(), sizeof header));
  return start.starts_with(ELFMAG) && header.e_machine == EM_386;
}

}  // namespace

void refuse_32_bit_program(const std::string& program) {
  std::string path = program;
  std::string start = read_program_start(path);
  if (start.starts_with("#!")) {
    const std::string_view line = trim(cut(std::string_view(start).substr(2), '\n').before);
    path = line.substr(0, line.find_first_of(" \t"));
    start = read_program_start(path);
  }
  if (is_32_bit_x86(start)) {
    throw Error(ErrorCode::command_not_executable,
                fmt::format("cannot run {}: it is a 32-bit x86 program, whose system calls the "
                            "sandbox denies; create the sandbox with --platform linux/386 or "
                            "--security-opt allow-32bit",
                            quote(path)),
                ENOEXEC);
  }
}

}  // namespace hutch::container
