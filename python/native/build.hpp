#pragma once

#include <pybind11/pybind11.h>

#include "python/native/calls.hpp"

namespace hutch::python {

inline void bind_build(py::module_& module) {
  py::class_<BuildOptions>(module, "BuildOptions")
      .def(py::init<std::string, bool, bool, std::string>());
  module.def("build_image",
             [](const SandboxConfig& config, BuildOptions options, py::handle on_output) {
               options.on_output = to_callback<std::string_view>(on_output);
               return call([&] { return build_image(config, options); });
             });
}

}  // namespace hutch::python
