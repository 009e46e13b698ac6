#pragma once

#include <string>

namespace hutch::container {

/// Throws, with the fix, if `program` or the interpreter on its first line is built for 32-bit x86.
/// A file that cannot be read passes, and its exec says what is wrong.
void refuse_32_bit_program(const std::string& program);

}  // namespace hutch::container
