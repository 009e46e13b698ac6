#pragma once

#include "python/native/calls.hpp"

// Workspaces, artifacts, memory stores, forks and snapshots.
namespace hutch::python {

inline void bind_session_calls(py::class_<Sandbox>& sandbox) {
  using Text = const std::string&;
  sandbox
      .def("attach",
           [](const Sandbox& self, Text source) {
             return py::bytes(call([&] { return self.attach(source); }));
           })
      .def("skills", method(&Sandbox::skills))
      .def("save_artifact", method(&Sandbox::save_artifact))
      .def("fork", method(&Sandbox::fork))
      .def("create_snapshot", method(&Sandbox::create_snapshot))
      .def("snapshots", method(&Sandbox::snapshots))
      .def("restore_snapshot", method(&Sandbox::restore_snapshot))
      .def("remove_snapshot", method(&Sandbox::remove_snapshot))
      .def("diff", method(&Sandbox::diff));
}

inline void bind_session_store(py::module_& module) {
  using Text = const std::string&;
  using Number = std::optional<int>;
  py::class_<SessionStore>(module, "SessionStore")
      .def_static("open", [](Text root) { return call([&] { return SessionStore::open(root); }); })
      .def("workspaces", method(&SessionStore::workspaces))
      .def("workspace_ids", method(&SessionStore::workspace_ids))
      .def("download_file",
           [](const SessionStore& self, Text session_id, Text path, Text target) {
             call([&] { return self.download_file(session_id, path, target); });
           })
      .def("attach",
           [](const SessionStore& self, Text session_id, Text source) {
             return py::bytes(call([&] { return self.attach(session_id, source); }));
           })
      .def("skills", method(&SessionStore::skills))
      .def("list_files", method(&SessionStore::list_files))
      .def("remove_workspace", method(&SessionStore::remove_workspace))
      .def("artifacts", method(&SessionStore::artifacts))
      .def("get_artifact",
           [](const SessionStore& self, Text session_id, Text name, Text target, Number version) {
             return call([&] { return self.get_artifact(session_id, name, target, version); });
           })
      .def("remove_artifact", method(&SessionStore::remove_artifact))
      .def("create_memory_store",
           [](const SessionStore& self, Text name, Text content) {
             call([&] { return self.create_memory_store(name, content); });
           })
      .def("memory_stores", method(&SessionStore::memory_stores))
      .def("memory_history", method(&SessionStore::memory_history))
      .def("read_memory",
           [](const SessionStore& self, Text name, Text path, Number revision) {
             return py::bytes(call([&] { return self.read_memory(name, path, revision); }));
           })
      .def("remove_memory_store", method(&SessionStore::remove_memory_store));
}

}  // namespace hutch::python
