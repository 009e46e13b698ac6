#pragma once

#include "hutch/networks.hpp"
#include "runtime/docker/json_object.hpp"

namespace hutch::docker {

/// Reads the whole of an EndpointSettings object, by which a client puts a container on a network.
ConnectOptions read_endpoint(JsonObject& endpoint);

}  // namespace hutch::docker
