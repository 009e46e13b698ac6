#include "images/registry/environment.hpp"

#include <unistd.h>

#include "base/privilege.hpp"
#include "base/variable.hpp"

namespace hutch::images {
namespace {

std::string below(const char* variable_name, const char* path) {
  const std::string parent = variable(variable_name);
  return parent.empty() ? parent : parent + path;
}

std::string either(const std::string& first, const std::string& second) {
  return first.empty() ? second : first;
}

}  // namespace

std::string docker_config_directory() {
  return either(variable("DOCKER_CONFIG"), below("HOME", "/.docker"));
}

std::string containers_config_directory() {
  return either(below("XDG_CONFIG_HOME", "/containers"), below("HOME", "/.config/containers"));
}

std::string containers_runtime_directory() {
  // A rootless worker is root only of its own namespace.
  const uid_t user = read_id_map("uid_map").at(0).outside;
  return either(below("XDG_RUNTIME_DIR", "/containers"), "/run/containers/" + std::to_string(user));
}

bool is_readable(const std::string& path) {
  return ::access(path.c_str(), R_OK) == 0;
}

}  // namespace hutch::images
