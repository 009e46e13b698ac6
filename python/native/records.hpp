#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <filesystem>

#include "hutch/hutch.hpp"

namespace hutch::python {

/// As `os.fsdecode`, since a file's name need not be UTF-8.
inline pybind11::object decode_path(const std::string& path) {
  return pybind11::module_::import("os").attr("fsdecode")(pybind11::bytes(path));
}

inline pybind11::list decode_paths(const std::vector<std::string>& paths) {
  pybind11::list decoded;
  for (const std::string& path : paths) {
    decoded.append(decode_path(path));
  }
  return decoded;
}

}  // namespace hutch::python

/// Makes a call return a struct as the dataclass of that name, with these arguments.
#define HUTCH_RECORD(Type, ...)                                                 \
  template <>                                                                   \
  struct pybind11::detail::type_caster<hutch::Type> {                           \
    static constexpr auto name = const_name(#Type);                             \
    static handle cast(const hutch::Type& self, return_value_policy /*policy*/, \
                       handle /*parent*/) {                                     \
      return module_::import("hutch").attr(#Type)(__VA_ARGS__).release();       \
    }                                                                           \
  }

HUTCH_RECORD(Artifact, self.session_id, self.name, self.version, self.size, self.digest,
             self.created);
HUTCH_RECORD(FileChange, name_of(self.kind), hutch::python::decode_path(self.path));
HUTCH_RECORD(FileEvent, name_of(self.kind), hutch::python::decode_path(self.path),
             self.is_directory);
HUTCH_RECORD(FileInfo, hutch::python::decode_path(self.name), hutch::name_of(self.type), self.size,
             static_cast<unsigned>(self.mode),
             std::chrono::duration<double>(self.modified.time_since_epoch()).count(),
             hutch::python::decode_path(self.link_target));
HUTCH_RECORD(HistoryEntry, self.created, self.created_by, self.comment, self.size);
HUTCH_RECORD(ImageInfo, self.id, self.names, self.platform, self.created, self.size, self.read_only,
             self.labels, self.layers, self.digests);
HUTCH_RECORD(MemoryRevision, self.number, self.time, self.session_id, self.concurrent_sessions,
             self.changes);
HUTCH_RECORD(MemoryStoreInfo, self.name, self.created);
HUTCH_RECORD(MountInfo, self.type, self.name, hutch::python::decode_path(self.source),
             self.destination, self.read_only);
HUTCH_RECORD(NetworkEvent, self.time, self.protocol, self.host, self.port, self.allowed, self.rule,
             self.error);
HUTCH_RECORD(ProcessInfo, self.pid, self.parent_pid, self.uid, self.state, self.terminal,
             std::chrono::duration<double>(self.started.time_since_epoch()).count(),
             std::chrono::duration<double>(self.cpu_time).count(), self.virtual_bytes,
             self.resident_bytes, hutch::python::decode_path(self.name),
             hutch::python::decode_paths(self.arguments));
HUTCH_RECORD(PrunedVolumes, self.names, self.size);
HUTCH_RECORD(PublishedPort, self.address, self.host, self.guest, self.udp);
HUTCH_RECORD(RemovedImages, self.names, self.ids, self.size);
HUTCH_RECORD(SecretInfo, self.vault, self.name, self.placeholder, self.scope.hosts,
             self.scope.location, self.scope.urls, self.scope.for_proxy);
HUTCH_RECORD(SkillInfo, self.name, self.version, self.digest);
HUTCH_RECORD(SnapshotInfo, self.name, self.created);
HUTCH_RECORD(VolumeInfo, self.name, self.mountpoint, self.created, self.labels, self.anonymous,
             self.users);
HUTCH_RECORD(WorkspaceInfo, self.session_id, self.created, std::filesystem::path(self.path));
