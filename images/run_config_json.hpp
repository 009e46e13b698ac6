#pragma once

#include "base/json.hpp"
#include "images/image.hpp"

// Sandboxes keep their image's config too. This header is heavy: include it from codecs only.
namespace hutch::images {

HUTCH_JSON_FIELDS(RunConfig, env, user, working_dir, entrypoint, cmd, stop_signal, labels)

}  // namespace hutch::images
