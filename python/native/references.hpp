#pragma once

#include "python/native/calls.hpp"

// What a pickle of a sandbox or a factory needs to refer to it, and to find it again.
namespace hutch::python {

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
