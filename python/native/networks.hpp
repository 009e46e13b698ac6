#pragma once

#include <chrono>

#include "python/native/calls.hpp"

HUTCH_RECORD(NetworkEndpoint, self.network, self.network_id, self.sandbox_id, self.sandbox_name,
             self.endpoint_id, self.address, self.prefix_length, self.gateway, self.mac_address,
             self.aliases, self.dns_names);
HUTCH_RECORD(NetworkInfo, self.id, self.name, self.driver, self.created, self.built_in,
             self.internal, self.subnet, self.gateway, self.ip_range, self.labels, self.members);

namespace hutch::python {

inline void bind_ports(py::module_& module, py::class_<Sandbox>& sandbox) {
  py::class_<PublishOptions>(module, "PublishOptions").def(py::init<std::string, int, bool>());
  sandbox.def("publish", method(&Sandbox::publish))
      .def("unpublish", method(&Sandbox::unpublish))
      .def("listening_ports", method(&Sandbox::listening_ports));
}

inline void bind_networks(py::module_& module) {
  using Text = std::string;
  using Texts = std::vector<std::string>;
  py::class_<NetworkOptions>(module, "NetworkOptions")
      .def(py::init<bool, Text, Text, Text, std::map<Text, Text>>());
  py::class_<ConnectOptions>(module, "ConnectOptions").def(py::init<Texts, Text>());
  py::class_<NetworkStore>(module, "NetworkStore")
      .def_static("open",
                  [](const Text& root) { return call([&] { return NetworkStore::open(root); }); })
      .def("create", method(&NetworkStore::create))
      .def("list", [](const NetworkStore& self) { return call([&] { return self.list(); }); })
      .def("find", method(&NetworkStore::find))
      .def("remove", method(&NetworkStore::remove))
      .def("prune", method(&NetworkStore::prune))
      .def("connect", method(&NetworkStore::connect))
      .def("disconnect", method(&NetworkStore::disconnect));
}

}  // namespace hutch::python
