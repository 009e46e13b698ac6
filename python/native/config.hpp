#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <string>

#include "runtime/config/fields.hpp"

// A config crosses the boundary as a dict of its fields.
namespace hutch::python {

namespace py = pybind11;

template <class Field>
Field convert_field(const std::string& name, py::handle value) {
  // pybind11 would take None for false, and so turn a protection off.
  if (!std::is_same_v<Field, bool> || py::isinstance<py::bool_>(value)) {
    try {
      return value.cast<Field>();
    } catch (const py::cast_error&) {
      // Reported below, without the value, which may be a secret.
    }
  }
  throw py::type_error("the config's " + name + " has the wrong type, or is out of range");
}

template <>
inline std::optional<ProxyConfig> convert_field(const std::string& name, py::handle value) {
  if (value.is_none()) {
    return std::nullopt;
  }
  ProxyConfig proxy;
  sandbox::for_each_proxy_field(proxy, [&]<class Field>(const char* part, Field& field) {
    field = convert_field<Field>(name + "." + part, value[part]);
  });
  return proxy;
}

/// None stands for the default.
template <>
inline StringWithDefault convert_field(const std::string& name, py::handle value) {
  return value.is_none() ? SandboxConfig().working_dir
                         : StringWithDefault(convert_field<std::string>(name, value));
}

inline py::object to_python(const StringWithDefault& text) {
  return text.is_default() ? py::none() : py::cast(static_cast<const std::string&>(text));
}

py::object to_python(const auto& field) {
  return py::cast(field);
}

inline py::object to_python(const std::optional<ProxyConfig>& proxy) {
  if (!proxy) {
    return py::none();
  }
  py::dict parts;
  sandbox::for_each_proxy_field(
      *proxy, [&](const char* name, const auto& part) { parts[name] = py::cast(part); });
  return parts;
}

inline SandboxConfig to_config(const py::dict& fields) {
  SandboxConfig config;
  sandbox::for_each_field(config, [&]<class Field>(const char* name, Field& field) {
    field = convert_field<Field>(name, fields[name]);
  });
  return config;
}

inline py::dict to_fields(const SandboxConfig& config) {
  py::dict fields;
  sandbox::for_each_field(
      config, [&](const char* name, const auto& field) { fields[name] = to_python(field); });
  // pathlib has no empty path.
  if (config.root.empty()) {
    fields["root"] = py::none();
  }
  return fields;
}

}  // namespace hutch::python
