#pragma once

#include "python/native/calls.hpp"
#include "python/native/config.hpp"

namespace hutch::python {

/// Binds `run` or `create`. Python has merged any overrides into a whole config.
inline auto with_config(decltype(&SandboxFactory::run) make) {
  return [make](const SandboxFactory& self, const std::string& session_id,
                std::optional<int> host_port, const SandboxConfig* wanted) {
    Overrides overrides;
    if (wanted != nullptr) {
      overrides = [wanted](SandboxConfig& config) { config = *wanted; };
    }
    return call([&] { return (self.*make)(session_id, host_port, overrides); });
  };
}

inline void bind_factory(py::module_& module) {
  // Opaque, because pybind11 shows every argument of a call that it refuses, secrets included.
  py::class_<SandboxConfig>(module, "Config").def(py::init(&to_config));
  module.def("load_config", [](const std::string& file) {
    return to_fields(call([&] { return load_config(file); }));
  });
  py::class_<SandboxFactory>(module, "SandboxFactory")
      .def_static("get_instance",
                  [](const std::optional<SandboxConfig>& config) {
                    return call([&] { return SandboxFactory::get_instance(config); });
                  })
      .def_static("open",
                  [](const SandboxConfig& config) {
                    return call([&] { return SandboxFactory::open(config); });
                  })
      .def("config", [](const SandboxFactory& self) { return to_fields(self.config()); })
      .def_property_readonly(
          "store_root", [](const SandboxFactory& self) { return py::bytes(self.store_root()); })
      .def("run", with_config(&SandboxFactory::run))
      .def("create", with_config(&SandboxFactory::create))
      .def("get", method(&SandboxFactory::get))
      .def("remove", method(&SandboxFactory::remove))
      .def("list", method(&SandboxFactory::list));
}

/// What a pickle of a sandbox or a factory needs to refer to it, and to find it again.
inline void bind_references(py::module_& module) {
  using Text = const std::string&;
  const auto open = [](Text root) { return call([&] { return SandboxStore::open(root); }); };
  module.def("find_sandbox", [open](Text root, Text id) {
    const SandboxStore store = open(root);
    return call([&] { return store.find(id); });
  });
  module.def("keep_config", [open](Text root, Text text, Text owner) {
    const SandboxStore store = open(root);
    return call([&] { return store.keep_config(text, owner); });
  });
  module.def("kept_config", [open](Text root, Text key, Text owner) {
    const SandboxStore store = open(root);
    return py::bytes(call([&] { return store.kept_config(key, owner); }));
  });
}

}  // namespace hutch::python
