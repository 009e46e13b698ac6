#pragma once

#include "base/json.hpp"
#include "runtime/workspace/request.hpp"

namespace hutch::workspace {
HUTCH_JSON_FIELDS(Resource, name, source)
HUTCH_JSON_FIELDS(MemoryBinding, name, writable)
HUTCH_JSON_FIELDS(Request, uploads, skills, plugins, memory_stores)
}  // namespace hutch::workspace
