#pragma once

#include <string>

#include "base/text.hpp"
#include "runtime/sandbox/state/record.hpp"

namespace hutch::sandbox {

/// Its short form is the default hostname, which resolvers take for an address if it is a number.
inline std::string new_container_id() {
  std::string id;
  while (id.find_first_of("abcdef") >= short_id_length) {
    id = random_hex(id_length);
  }
  return id;
}

}  // namespace hutch::sandbox
