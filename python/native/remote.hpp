#pragma once

#include "hutch/remote.hpp"
#include "hutch/sandbox_store.hpp"
#include "python/native/calls.hpp"

// What `hutch.cluster` needs beside the calls that it forwards.
namespace hutch::python {

inline void bind_remote(py::module_& module) {
  using Text = const std::string&;
  module.def("send_files", [](Text path, int socket, bool follow_link, py::handle progress) {
    const CopyProgress told = to_callback<std::uint64_t>(progress);
    call([&] { return send_files(path, socket, follow_link, told); });
  });
  module.def("receive_files", [](int socket, Text path, Text source, bool create_parents,
                                 bool keep_owners, py::handle progress) {
    const ReceiveOptions options{source, create_parents, keep_owners,
                                 to_callback<std::uint64_t>(progress)};
    call([&] { return receive_files(socket, path, options); });
  });
  module.def("send_sandbox", [](const Sandbox& sandbox, int socket) {
    call([&] { return send_sandbox(sandbox, socket); });
  });
  module.def("send_fork", [](const Sandbox& source, int socket, Text session_id,
                             const std::optional<std::string>& snapshot) {
    call([&] { return send_fork(source, socket, session_id, snapshot); });
  });
  module.def("receive_sandbox", [](int socket, Text root, const std::vector<std::string>& stores) {
    return call([&] { return receive_sandbox(socket, root, stores); });
  });
  module.def("size_in_bytes", [](Text size) { return call([&] { return size_in_bytes(size); }); });
  module.def("list_sandboxes", [](Text root) {
    const SandboxStore store = call([&] { return SandboxStore::open(root); });
    return call([&] { return store.list(); });
  });
}

}  // namespace hutch::python
