#pragma once

#include "python/native/calls.hpp"

namespace hutch::python {

inline void bind_volumes(py::module_& module) {
  using Text = const std::string&;
  py::class_<VolumeStore>(module, "VolumeStore")
      .def_static("open", [](Text root) { return call([&] { return VolumeStore::open(root); }); })
      .def("create",
           [](const VolumeStore& self, Text name, const SandboxConfig::Labels& labels) {
             return call([&] { return self.create({name, labels}); });
           })
      .def("find", method(&VolumeStore::find))
      .def("list", method(&VolumeStore::list))
      .def("size", method(&VolumeStore::size))
      .def("remove", method(&VolumeStore::remove))
      .def("prune", method(&VolumeStore::prune));
}

}  // namespace hutch::python
