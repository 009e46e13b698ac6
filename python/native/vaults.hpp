#pragma once

#include "python/native/calls.hpp"

namespace hutch::python {

inline void bind_vaults(py::module_& module) {
  using Texts = std::vector<std::string>;
  py::class_<SecretScope>(module, "SecretScope").def(py::init<Texts, std::string, Texts, bool>());
  py::class_<VaultStore>(module, "VaultStore")
      .def_static(
          "open",
          [](const std::string& root) { return call([&] { return VaultStore::open(root); }); })
      .def("set", method(&VaultStore::set))
      .def("list", method(&VaultStore::list))
      .def("remove", method(&VaultStore::remove));
}

}  // namespace hutch::python
