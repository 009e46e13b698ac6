// Runs inside test sandboxes, to try what a shell cannot. Where the kernel may refuse, a command
// prints "ok" or the name of the errno.

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/io.hpp"

namespace hutch::probe {
namespace {

using Arguments = std::vector<std::string>;

void report(long result) {
  fmt::print("{}\n", result < 0 ? ::strerrorname_np(errno) : "ok");
}

long number(const std::string& text) {
  return std::stol(text, nullptr, 0);
}

/// allocate MIB
void allocate(const Arguments& arguments) {
  const std::size_t size = number(arguments.at(0)) << 20;
  void* memory = ::mmap(nullptr, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED) {
    std::memset(memory, 1, size);
  }
  report(memory == MAP_FAILED ? -1 : 0);
}

/// fork MAX: keeps children until fork fails, and first prints how many it got.
void fork_children(const Arguments& arguments) {
  Pipe lifeline = make_pipe();
  long children = 0;
  pid_t child = 0;
  for (; children < number(arguments.at(0)) && (child = ::fork()) >= 0; ++children) {
    if (child == 0) {
      lifeline.write.reset();
      read_all(lifeline.read, 1);
      ::_exit(0);
    }
  }
  fmt::print("{} ", children);
  report(child);
  lifeline.write.reset();
  while (::wait(nullptr) > 0) {
  }
}

/// swap PATH PATH: exchanges the two, as fast as it can, for ten minutes.
void swap_paths(const Arguments& arguments) {
  ::alarm(600);
  while (true) {
    check(::renameat2(AT_FDCWD, arguments.at(0).c_str(), AT_FDCWD, arguments.at(1).c_str(),
                      RENAME_EXCHANGE),
          "swap them");
  }
}

std::string from_hex(const std::string& digits) {
  std::string bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

/// call NUMBER [ARG...]: a raw system call. Missing arguments are 0. =TEXT and %HEX stand for a
/// pointer to those bytes.
void call(const Arguments& arguments) {
  std::array<long, 7> words{};
  std::array<std::string, 7> buffers;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (word.starts_with('=') || word.starts_with('%')) {
      buffers.at(i) = word[0] == '=' ? word.substr(1) : from_hex(word.substr(1));
      words.at(i) = reinterpret_cast<long>(buffers[i].c_str());
    } else {
      words.at(i) = number(word);
    }
  }
  report(::syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]));
}

#ifdef __x86_64__
/// call-i386 NUMBER ARG: the same through the 32-bit entry, whose numbers differ.
void call_i386(const Arguments& arguments) {
  long result = number(arguments.at(0));
  const long argument = number(arguments.at(1));
  asm volatile("int $0x80" : "+a"(result) : "b"(argument) : "r8", "r9", "r10", "r11", "memory");
  errno = static_cast<int>(-result);
  report(static_cast<int>(result));
}
#endif

/// open PATH r|w
void open_path(const Arguments& arguments) {
  report(::open(arguments.at(0).c_str(), arguments.at(1) == "w" ? O_WRONLY : O_RDONLY));
}

/// map-write PATH: makes the first byte "!", through a shared mapping.
void map_write(const Arguments& arguments) {
  const int file = ::open(arguments.at(0).c_str(), O_RDWR);
  void* memory = file < 0 ? MAP_FAILED : ::mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) {
    *static_cast<char*>(memory) = '!';
  }
  report(memory == MAP_FAILED ? -1 : 0);
}

/// enter-cgroup-namespace PROGRAM: runs it in a new one, which busybox cannot make.
void enter_cgroup_namespace(const Arguments& arguments) {
  check(::unshare(CLONE_NEWCGROUP), "create a cgroup namespace");
  check(::execlp(arguments.at(0).c_str(), arguments[0].c_str(), nullptr), "run {}", arguments[0]);
}

sockaddr_in socket_address(const Arguments& arguments) {
  const auto port = static_cast<in_port_t>(number(arguments.at(1)));
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  if (::inet_pton(AF_INET, arguments.at(0).c_str(), &address.sin_addr) != 1) {
    fail(ErrorCode::invalid_argument, "{} is no IPv4 address", arguments[0]);
  }
  return address;
}

/// connect ADDRESS PORT
void connect_to(const Arguments& arguments) {
  const sockaddr_in address = socket_address(arguments);
  const Fd socket(check(::socket(AF_INET, SOCK_STREAM, 0), "create a socket"));
  report(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
}

/// serve ADDRESS PORT: reads each request to its end, and only then sends it back after "echo:".
void serve(const Arguments& arguments) {
  const sockaddr_in address = socket_address(arguments);
  const Fd listener(check(::socket(AF_INET, SOCK_STREAM, 0), "create a socket"));
  check(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
        "bind");
  check(::listen(listener.get(), SOMAXCONN), "listen");
  write_all(standard_output, "listening\n");
  while (true) {
    const Fd client(check(::accept(listener.get(), nullptr, nullptr), "accept"));
    try {
      send_all(client, "echo:" + read_all(client, std::size_t{64} << 20));
    } catch (const Error& error) {
      fmt::print(stderr, "probe: {}\n", error.what());
    }
  }
}

}  // namespace
}  // namespace hutch::probe

int main(int argc, char** argv) try {
  using namespace hutch::probe;
  const std::map<std::string, void (*)(const Arguments&)> commands = {
      {"allocate", allocate},
      {"call", call},
      {"connect", connect_to},
      {"fork", fork_children},
      {"map-write", map_write},
      {"open", open_path},
      {"serve", serve},
      {"swap", swap_paths},
      {"enter-cgroup-namespace", enter_cgroup_namespace},
#ifdef __x86_64__
      {"call-i386", call_i386},
#endif
  };
  commands.at(argc > 1 ? argv[1] : "")({argv + 2, argv + argc});
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "probe: %s\n", error.what());
  return 2;
}
