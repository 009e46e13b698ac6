#pragma once

#include <string>
#include <string_view>

#include "hutch/error.hpp"

namespace hutch::oci {

/// The log in which engines look for errors and warnings.
class Log {
 public:
  Log() = default;
  /// If `path` is empty, it logs to stderr.
  Log(std::string path, bool as_json) : path_(std::move(path)), as_json_(as_json) {}

  void warn(std::string_view message) const;
  /// Logs the error, and prints it on stderr as well.
  void report(const Error& error) const;

 private:
  [[nodiscard]] std::string format(std::string_view level, std::string_view message) const;
  [[nodiscard]] bool try_append(std::string_view level, std::string_view message) const;

  std::string path_;
  bool as_json_ = false;
};

}  // namespace hutch::oci
