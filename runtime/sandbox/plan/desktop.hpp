#pragma once

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/spec/spec.hpp"

namespace hutch::sandbox {

/// Makes a desktop on the host's network listen on loopback only, unless its user chose otherwise.
/// Any other sandbox's spec is left as it is.
void keep_desktop_on_loopback(const Directory& directory, const Record& record, spec::Spec& spec);

}  // namespace hutch::sandbox
