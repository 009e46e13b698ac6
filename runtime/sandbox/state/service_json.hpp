#pragma once

#include "base/json.hpp"
#include "base/units.hpp"
#include "images/run_config_json.hpp"
#include "runtime/config/service.hpp"

// The stored form of health and restart policies. This header is heavy: include it from codecs
// only.
namespace hutch {

NLOHMANN_JSON_SERIALIZE_ENUM(HealthStatus, {{HealthStatus::starting, "starting"},
                                            {HealthStatus::healthy, "healthy"},
                                            {HealthStatus::unhealthy, "unhealthy"}})
NLOHMANN_JSON_SERIALIZE_ENUM(RestartPolicy::Mode,
                             {{RestartPolicy::Mode::no, "no"},
                              {RestartPolicy::Mode::on_failure, "on-failure"},
                              {RestartPolicy::Mode::always, "always"},
                              {RestartPolicy::Mode::unless_stopped, "unless-stopped"}})
HUTCH_JSON_OBJECT(RestartPolicy, key("mode", self.mode), key("max_retries", self.max_retries))

inline void to_json(Json& json, const HealthResult& self) {
  json = {{"start", to_nanoseconds(self.start)},
          {"end", to_nanoseconds(self.end)},
          {"exit_code", self.exit_code},
          {"output", self.output}};
}
inline void from_json(const Json& json, HealthResult& self) {
  self = {from_nanoseconds(json.at("start")), from_nanoseconds(json.at("end")),
          json.at("exit_code"), json.at("output")};
}
HUTCH_JSON_OBJECT(Health, key("status", self.status), key("failing_streak", self.failing_streak),
                  key("log", self.log))

}  // namespace hutch

namespace hutch::sandbox {
HUTCH_JSON_OBJECT(ServiceSettings, key("health_check", self.health_check),
                  key("restart", self.restart), key("stop_signal", self.stop_signal),
                  key("stop_timeout", self.stop_timeout))
}  // namespace hutch::sandbox
