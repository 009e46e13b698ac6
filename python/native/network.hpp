#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "python/native/calls.hpp"

namespace hutch::python {

inline void bind_network(py::module_& module) {
  using Text = std::string;
  using Texts = std::vector<std::string>;
  py::class_<NetworkChange>(module, "NetworkChange")
      .def(py::init<Texts, Texts, std::vector<int>, std::vector<int>>());
  py::class_<NetworkEvent>(module, "NetworkEvent")
      .def_readonly("time", &NetworkEvent::time)
      .def_readonly("protocol", &NetworkEvent::protocol)
      .def_readonly("host", &NetworkEvent::host)
      .def_readonly("port", &NetworkEvent::port)
      .def_readonly("allowed", &NetworkEvent::allowed)
      .def_readonly("rule", &NetworkEvent::rule)
      .def_readonly("error", &NetworkEvent::error);
  py::class_<SecretScope>(module, "SecretScope")
      .def(py::init<Texts, Text, Texts, bool>())
      .def_readonly("hosts", &SecretScope::hosts)
      .def_readonly("location", &SecretScope::location)
      .def_readonly("urls", &SecretScope::urls)
      .def_readonly("for_proxy", &SecretScope::for_proxy);
  py::class_<SecretInfo>(module, "SecretInfo")
      .def_readonly("vault", &SecretInfo::vault)
      .def_readonly("name", &SecretInfo::name)
      .def_readonly("placeholder", &SecretInfo::placeholder)
      .def_readonly("scope", &SecretInfo::scope);
  py::class_<VaultStore>(module, "VaultStore")
      .def_static("open",
                  [](const Text& root) { return call([&] { return VaultStore::open(root); }); })
      .def("set", method(&VaultStore::set))
      .def("list", method(&VaultStore::list))
      .def("remove", method(&VaultStore::remove));
}

}  // namespace hutch::python
