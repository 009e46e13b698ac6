#pragma once

#include "base/json.hpp"
#include "images/image.hpp"

// Sandboxes keep their image's config too. This header is heavy: include it from source files only.
namespace hutch {
HUTCH_JSON_OBJECT(HealthCheck, key("test", self.test), key("interval", self.interval),
                  key("timeout", self.timeout), key("start_period", self.start_period),
                  key("start_interval", self.start_interval), key("retries", self.retries))
}  // namespace hutch

namespace hutch::images {

HUTCH_JSON_OBJECT(RunConfig, key("env", self.env), key("user", self.user),
                  key("working_dir", self.working_dir), key("entrypoint", self.entrypoint),
                  key("cmd", self.cmd), key("stop_signal", self.stop_signal),
                  key("labels", self.labels), key("healthcheck", self.healthcheck),
                  key("volumes", self.volumes), key("shell", self.shell),
                  key("exposed_ports", self.exposed_ports), key("on_build", self.on_build))

}  // namespace hutch::images
