#pragma once

#include <pybind11/chrono.h>

#include "python/native/calls.hpp"
#include "python/native/config.hpp"

namespace hutch::python {

inline py::dict to_dict(const SandboxStats& stats) {
  using namespace py::literals;
  const auto traffic = [](const Traffic& one) {
    return py::dict("bytes"_a = one.bytes, "packets"_a = one.packets, "errors"_a = one.errors,
                    "dropped"_a = one.dropped);
  };
  py::list interfaces;
  for (const InterfaceStats& one : stats.interfaces) {
    interfaces.append(py::dict("name"_a = decode_path(one.name),
                               "received"_a = traffic(one.received), "sent"_a = traffic(one.sent)));
  }
  return py::dict("id"_a = stats.id, "name"_a = stats.name,
                  "cpu_usage_usec"_a = stats.cpu_usage_usec, "cpu_percent"_a = stats.cpu_percent,
                  "memory_bytes"_a = stats.memory_bytes, "memory_limit"_a = stats.memory_limit,
                  "pids"_a = stats.pids, "pids_limit"_a = stats.pids_limit,
                  "cpu_user_usec"_a = stats.cpu_user_usec, "cpu_periods"_a = stats.cpu_periods,
                  "cpu_throttled_periods"_a = stats.cpu_throttled_periods,
                  "cpu_throttled_usec"_a = stats.cpu_throttled_usec,
                  "memory_cache_bytes"_a = stats.memory_cache_bytes, "interfaces"_a = interfaces);
}

inline void bind_lifecycle(py::module_& module, py::class_<Sandbox>& sandbox) {
  py::list updatable;
  for_each_updatable_field([&](const char* name, auto /*field*/) { updatable.append(name); });
  module.attr("UPDATABLE_FIELDS") = updatable;
  py::class_<SandboxUpdate>(module, "Update").def(py::init(&to_update));
  py::class_<LogReader>(module, "LogReader").def("read", [](const LogReader& self) {
    return py::bytes(call([&] { return self.read(); }).data);
  });

  sandbox.def_property_readonly("labels", &Sandbox::labels)
      .def_property_readonly("annotations", &Sandbox::annotations)
      .def("status",
           [](const Sandbox& self) { return name_of(call([&] { return self.status(); })); })
      .def("start", method(&Sandbox::start))
      .def("start_attached",
           [](const Sandbox& self, Input in, Output out, Output err, TerminalSize size) {
             return call([&] { return self.start_attached({in, out, err, size}); });
           })
      .def("stop", method(&Sandbox::stop))
      .def("restart", method(&Sandbox::restart))
      .def("kill", method(&Sandbox::kill))
      .def("wait", method(&Sandbox::wait))
      .def("pause", method(&Sandbox::pause))
      .def("unpause", method(&Sandbox::unpause))
      .def("update", method(&Sandbox::update))
      .def("stats", [](const Sandbox& self) { return to_dict(call([&] { return self.stats(); })); })
      .def("inspect", method(&Sandbox::inspect))
      .def("processes", method(&Sandbox::processes))
      .def("mounts", [](const Sandbox& self) { return call([&] { return self.info(); }).mounts; })
      .def("set_ttl", method(&Sandbox::set_ttl))
      .def("set_idle_timeout", method(&Sandbox::set_idle_timeout))
      .def("discard", method(&Sandbox::discard))
      .def("remove", [](const Sandbox& self, bool volumes) {
        call([&] { return self.remove({.volumes = volumes}); });
      });
}

}  // namespace hutch::python
