#pragma once

#include <string_view>

#include <yaml-cpp/yaml.h>

namespace hutch::sandbox {

/// The one map in a file of YAML or JSON, however it was saved. Errors begin with the line at
/// fault.
YAML::Node parse_yaml_document(std::string_view bytes);

}  // namespace hutch::sandbox
