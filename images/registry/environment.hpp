#pragma once

#include <string>

// Where Docker and podman keep a user's settings. A path is empty if the variables give none.
namespace hutch::images {

std::string docker_config_directory();
std::string containers_config_directory();
std::string containers_runtime_directory();

bool is_readable(const std::string& path);

}  // namespace hutch::images
