#pragma once

#include <string>
#include <string_view>

#include "base/channel.hpp"

// `hutch-artifact LIMIT` reads a copy's stream of one regular file on its stdin, and writes that to
// the empty file on its stdout. It syncs the file, and refuses one of more than LIMIT bytes.
// Without LIMIT, it copies its stdin to its stdout as it is.
namespace hutch::agent {

/// Its answer, with the digest of the file.
struct ArtifactWritten {
  static constexpr std::string_view name = "written";
  std::string digest;
};

}  // namespace hutch::agent

template <>
inline std::string hutch::encode_message(const hutch::agent::ArtifactWritten& message) {
  return message.digest;
}
template <>
inline hutch::agent::ArtifactWritten hutch::decode_message(std::string_view body) {
  return {std::string(body)};
}
