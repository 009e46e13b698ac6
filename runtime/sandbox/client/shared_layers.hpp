#pragma once

#include <string>

#include "runtime/sandbox/state/protocol.hpp"
#include "runtime/sandbox/state/store.hpp"
#include "runtime/workspace/jobs.hpp"

// For what reads the files of a sandbox that may lie on shared layers, as a fork's do. The caller
// holds the sandbox's lock.
namespace hutch::sandbox {

/// Adds the layers below its writable layer to those of its `image`, and says whether its workspace
/// has any.
protocol::Location with_shared_layers(const Store& store, const Record& record,
                                      protocol::Location image);

/// Plans a copy of the writable layer `upper`, or of a snapshot's, that needs only the image below.
workspace::Clone::Tree plan_whole_upper(const Store& store, const Record& record,
                                        const std::string& upper, const std::string& to);

}  // namespace hutch::sandbox
