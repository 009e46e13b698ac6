#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <string>

#include "hutch/hutch.hpp"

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
  ProxyConfig::for_each_field([&]<class Field>(const char* part, Field ProxyConfig::*field) {
    proxy.*field = convert_field<Field>(name + "." + part, value[part]);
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
  ProxyConfig::for_each_field(
      [&](const char* name, auto field) { parts[name] = py::cast((*proxy).*field); });
  return parts;
}

inline SandboxConfig to_config(const py::dict& fields) {
  SandboxConfig config;
  SandboxConfig::for_each_field([&]<class Field>(const char* name, Field SandboxConfig::*field) {
    config.*field = convert_field<Field>(name, fields[name]);
  });
  return config;
}

inline py::dict to_fields(const SandboxConfig& config) {
  py::dict fields;
  SandboxConfig::for_each_field(
      [&](const char* name, auto field) { fields[name] = to_python(config.*field); });
  // pathlib has no empty path.
  if (config.root.empty()) {
    fields["root"] = py::none();
  }
  return fields;
}

void for_each_updatable_field(const auto& visit) {
  visit("mem_limit", &SandboxUpdate::mem_limit);
  visit("cpu_period", &SandboxUpdate::cpu_period);
  visit("cpu_quota", &SandboxUpdate::cpu_quota);
  visit("cpus", &SandboxUpdate::cpus);
  visit("pids_limit", &SandboxUpdate::pids_limit);
  visit("memswap_limit", &SandboxUpdate::memswap_limit);
  visit("mem_reservation", &SandboxUpdate::mem_reservation);
  visit("cpu_shares", &SandboxUpdate::cpu_shares);
  visit("cpuset_cpus", &SandboxUpdate::cpuset_cpus);
  visit("cpuset_mems", &SandboxUpdate::cpuset_mems);
  visit("ttl", &SandboxUpdate::ttl);
  visit("idle_timeout", &SandboxUpdate::idle_timeout);
  visit("allowed_hosts", &SandboxUpdate::allowed_hosts);
  visit("allowed_local_ports", &SandboxUpdate::allowed_local_ports);
  visit("restart", &SandboxUpdate::restart);
}

inline SandboxUpdate to_update(const py::dict& fields) {
  SandboxUpdate update;
  for_each_updatable_field([&]<class Field>(const char* name, Field SandboxUpdate::*field) {
    if (fields.contains(name)) {
      update.*field = convert_field<Field>(name, fields[name]);
    }
  });
  return update;
}

}  // namespace hutch::python
