#pragma once

#include <string>

#include "runtime/sandbox/state/directory.hpp"
#include "runtime/sandbox/state/protocol.hpp"

// These make a sandbox trust authorities that its image does not have. Some clients read a
// variable, which names a bundle in /dev. Others read only the system's bundle. A mount over that
// would keep update-ca-certificates from replacing it, so a copy comes in a layer above the image.
namespace hutch::sandbox {

/// Writes the bundle and the layer, with the certificates in `more`. The sandbox's files must not
/// be mounted.
void write_trust_bundle(const Directory& directory, const Record& record,
                        const protocol::Location& location, const std::string& more);

/// Mounts both, if the sandbox has them.
void add_trust_bundle(const Record& record, const std::string& directory, spec::Spec& spec);

}  // namespace hutch::sandbox
