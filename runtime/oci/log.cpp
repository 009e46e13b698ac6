#include "runtime/oci/log.hpp"

#include <cstdio>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/io.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"

namespace hutch::oci {
namespace {

void print_to_stderr(const std::string& line) {
  (void)std::fputs(line.c_str(), stderr);
}

/// Engines choose between the statuses 127 and 126 by these words, in lower case.
std::string message_for_engines(const Error& error) {
  switch (error.code()) {
    case ErrorCode::command_not_found:
      return "executable file not found in the container: " + error.message();
    case ErrorCode::command_not_executable:
      return "permission denied: " + error.message();
    default:
      return error.message();
  }
}

}  // namespace

std::string Log::format(std::string_view level, std::string_view message) const {
  const std::string time = format_time(now_in_nanoseconds());
  const Json text = printable(message);
  return as_json_ ? Json{{"level", level}, {"msg", text}, {"time", time}}.dump() + "\n"
                  : fmt::format("time=\"{}\" level={} msg={}\n", time, level, text.dump());
}

bool Log::try_append(std::string_view level, std::string_view message) const {
  if (path_.empty()) {
    return false;
  }
  try {
    write_all(open_file(current_directory, path_, O_WRONLY | O_CREAT | O_APPEND, 0644),
              format(level, message));
    return true;
  } catch (const Error& error) {
    print_to_stderr(fmt::format("hutch-oci: {}\n", error.message()));
    return false;
  }
}

void Log::warn(std::string_view message) const {
  if (!try_append("warning", message)) {
    print_to_stderr(as_json_ ? format("warning", message)
                             : fmt::format("hutch-oci: warning: {}\n", message));
  }
}

void Log::report(const Error& error) const {
  const std::string message = message_for_engines(error);
  const bool logged = try_append("error", message);
  print_to_stderr(as_json_ && !logged ? format("error", message)
                                      : fmt::format("hutch-oci: {}\n", message));
}

}  // namespace hutch::oci
