#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "python/native/calls.hpp"

namespace hutch::python {

inline void bind_session_records(py::module_& module) {
  py::class_<WorkspaceInfo>(module, "WorkspaceInfo")
      .def_readonly("session_id", &WorkspaceInfo::session_id)
      .def_readonly("created", &WorkspaceInfo::created)
      .def_property_readonly("path",
                             [](const WorkspaceInfo& self) { return py::bytes(self.path); });
  py::class_<Artifact>(module, "Artifact")
      .def_readonly("session_id", &Artifact::session_id)
      .def_readonly("name", &Artifact::name)
      .def_readonly("version", &Artifact::version)
      .def_readonly("size", &Artifact::size)
      .def_readonly("digest", &Artifact::digest)
      .def_readonly("created", &Artifact::created);
  py::class_<SnapshotInfo>(module, "SnapshotInfo")
      .def_readonly("name", &SnapshotInfo::name)
      .def_readonly("created", &SnapshotInfo::created);
  py::class_<FileChange>(module, "FileChange")
      .def_property_readonly("kind",
                             [](const FileChange& self) { return static_cast<char>(self.kind); })
      .def_property_readonly("path", [](const FileChange& self) { return py::bytes(self.path); });
  py::class_<MemoryStoreInfo>(module, "MemoryStoreInfo")
      .def_readonly("name", &MemoryStoreInfo::name)
      .def_readonly("created", &MemoryStoreInfo::created);
  py::class_<MemoryRevision>(module, "MemoryRevision")
      .def_readonly("number", &MemoryRevision::number)
      .def_readonly("time", &MemoryRevision::time)
      .def_readonly("session_id", &MemoryRevision::session_id)
      .def_readonly("concurrent_sessions", &MemoryRevision::concurrent_sessions)
      .def_readonly("changes", &MemoryRevision::changes);
}

inline void bind_session_store(py::module_& module) {
  using Text = const std::string&;
  using Number = std::optional<int>;
  py::class_<SessionStore>(module, "SessionStore")
      .def_static("open", [](Text root) { return call([&] { return SessionStore::open(root); }); })
      .def("workspaces", method(&SessionStore::workspaces))
      .def("download_file",
           [](const SessionStore& self, Text session_id, Text path, Text target) {
             call([&] { return self.download_file(session_id, path, target); });
           })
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
