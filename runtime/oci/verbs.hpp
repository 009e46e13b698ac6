#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/oci/arguments.hpp"
#include "runtime/oci/log.hpp"

namespace hutch::oci {

/// One run of the program.
struct Call {
  std::string root;
  bool use_systemd = false;
  const Log& log;
  Arguments arguments;

  [[nodiscard]] const std::string& id() const { return arguments.operands().at(0); }
};

struct Verb {
  std::string_view name;
  /// Its operands in the help, such as "ID [SIGNAL]". If this ends in "...]", all words after the
  /// id are operands, even if they look like flags.
  std::string_view operands;
  std::string_view summary;
  std::span<const Flag> flags;
  /// Returns the exit status.
  int (*run)(const Call&);
  /// Whether it starts a process in a container, and so must run from a read-only copy of this
  /// program.
  bool enters = false;
};

std::span<const Verb> verbs();
std::span<const Flag> global_flags();

inline constexpr const char* program_summary = "An OCI runtime, with runc's command line";

// lifecycle.cpp
int create(const Call& call);
int start(const Call& call);
int run(const Call& call);
int kill(const Call& call);
int remove(const Call& call);
// exec.cpp
int exec(const Call& call);
// control.cpp
int pause(const Call& call);
int resume(const Call& call);
int update(const Call& call);
// inspection.cpp
int state(const Call& call);
int list(const Call& call);
int ps(const Call& call);
int events(const Call& call);
// description.cpp
int write_spec(const Call& call);
int features(const Call& call);

}  // namespace hutch::oci
