#pragma once

#include <sys/syscall.h>

namespace hutch {

/// Makes a system call without the C library, and returns its result or a negated errno. It is
/// always inlined, so it touches neither `errno` nor a return address. That is what a process needs
/// while it shares memory with another.
[[gnu::always_inline]] inline long raw_syscall(long number, long first = 0, long second = 0,
                                               long third = 0, long fourth = 0, long fifth = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = fourth;
  register long r8 asm("r8") = fifth;
  register long r9 asm("r9") = 0;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = first;
  register long x1 asm("x1") = second;
  register long x2 asm("x2") = third;
  register long x3 asm("x3") = fourth;
  register long x4 asm("x4") = fifth;
  register long x5 asm("x5") = 0;
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
#else
#error "Hutch runs on x86-64 and arm64 only"
#endif
}

/// Turns a pointer into an argument of `raw_syscall`.
[[gnu::always_inline]] inline long address(const void* pointer) {
  return reinterpret_cast<long>(pointer);
}

}  // namespace hutch
