#pragma once

#include <set>
#include <string>

#include "hutch/networks.hpp"
#include "runtime/docker/engine.hpp"
#include "runtime/docker/json_object.hpp"

namespace hutch::docker {

/// Reads the whole of an EndpointSettings object, by which a client puts a container on a network.
/// It adds the endpoint's links to `links`.
ConnectOptions read_endpoint(JsonObject& endpoint, std::set<std::string>& links);

/// Takes CONTAINER[:NAME]. Members of a network find each other without links, so this only throws
/// if the container does not have that name there.
void check_link(const Engine& engine, const std::string& link);

}  // namespace hutch::docker
