#pragma once

#include <string>
#include <string_view>

#include "hutch/error.hpp"

namespace hutch::oci {

/// Where engines look for what went wrong.
class Log {
 public:
  Log() = default;
  /// Without a `path`, it is stderr.
  Log(std::string path, bool as_json) : path_(std::move(path)), as_json_(as_json) {}

  void warn(std::string_view message) const;
  /// Goes to stderr as well.
  void report(const Error& error) const;

 private:
  [[nodiscard]] std::string format(std::string_view level, std::string_view message) const;
  [[nodiscard]] bool try_append(std::string_view level, std::string_view message) const;

  std::string path_;
  bool as_json_ = false;
};

}  // namespace hutch::oci
