#pragma once

#include "python/native/calls.hpp"
#include "python/native/records.hpp"

HUTCH_RECORD(ExecInfo, hutch::python::decode_paths(self.argv), self.running, self.pid,
             self.exit ? std::optional(self.exit->code) : std::nullopt);

// Commands that are described now, and run later by any process.
namespace hutch::python {

inline void bind_prepared_commands(py::class_<Sandbox>& sandbox) {
  sandbox.def("prepare_exec", method(&Sandbox::prepare_exec))
      .def("start_exec",
           [](const Sandbox& self, const std::string& id, bool detached,
              std::optional<TerminalSize> size) {
             return call([&] { return self.start_exec(id, {detached, size}); });
           })
      .def("exec_info", method(&Sandbox::exec_info))
      .def("resize_exec", method(&Sandbox::resize_exec));
}

}  // namespace hutch::python
