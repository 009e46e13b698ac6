#pragma once

#include <pybind11/chrono.h>

#include "python/native/calls.hpp"

HUTCH_RECORD(NetworkEndpoint, self.network, self.network_id, self.sandbox_id, self.sandbox_name,
             self.endpoint_id, self.address, self.prefix_length, self.gateway, self.mac_address,
             self.aliases, self.dns_names);
HUTCH_RECORD(NetworkInfo, self.id, self.name, self.driver, self.created, self.built_in,
             self.internal, self.subnet, self.gateway, self.ip_range, self.labels, self.members);

namespace hutch::python {

inline void bind_connectivity(py::module_& module, py::class_<Sandbox>& sandbox) {
  using Texts = std::vector<std::string>;
  py::class_<NetworkChange>(module, "NetworkChange")
      .def(py::init<Texts, Texts, std::vector<int>, std::vector<int>, std::optional<std::string>,
                    std::optional<bool>>());
  py::class_<PublishOptions>(module, "PublishOptions").def(py::init<std::string, int, bool>());
  sandbox.def("publish", method(&Sandbox::publish))
      .def("unpublish", method(&Sandbox::unpublish))
      .def("listening_ports", method(&Sandbox::listening_ports))
      .def_property_readonly(
          "host_port",
          [](const Sandbox& self) { return without_gil([&] { return self.host_port(); }); })
      .def("ports", method(&Sandbox::ports))
      .def("port", method(&Sandbox::port))
      .def("wait_for_port", method(&Sandbox::wait_for_port))
      .def("change_network", method(&Sandbox::change_network))
      .def("net_log", method(&Sandbox::net_log))
      .def("follow_net_log", [](const Sandbox& self, const py::function& callback) {
        const auto on_event = to_callback<const NetworkEvent&>(callback);
        call([&] { return self.follow_net_log(on_event); });
      });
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
