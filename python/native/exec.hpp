#pragma once

#include <pybind11/chrono.h>

#include "python/native/calls.hpp"

HUTCH_RECORD(ExecInfo, hutch::python::decode_paths(self.argv), self.running, self.pid,
             self.exit ? std::optional(self.exit->code) : std::nullopt);

// Commands with streams, started now or prepared for any process to start.
namespace hutch::python {

inline void bind_exec_options(py::module_& module) {
  py::enum_<Input>(module, "Input").value("null", Input::null).value("pipe", Input::pipe);
  py::enum_<Output>(module, "Output")
      .value("null", Output::null)
      .value("pipe", Output::pipe)
      .value("merge", Output::merge);
  py::class_<TerminalSize>(module, "TerminalSize").def(py::init<std::uint16_t, std::uint16_t>());
  py::class_<ExecOptions>(module, "ExecOptions")
      .def(
          py::init<std::map<std::string, std::string>, std::string, std::string, Input, Output,
                   Output, std::optional<TerminalSize>, std::optional<std::chrono::milliseconds>>(),
          py::arg("env"), py::arg("cwd"), py::arg("user"), py::arg("stdin"), py::arg("stdout"),
          py::arg("stderr"), py::arg("tty"), py::arg("timeout"))
      .def_readwrite("shell", &ExecOptions::shell);
}

inline void bind_process(py::module_& module) {
  py::class_<ExitStatus>(module, "ExitStatus")
      .def_readonly("code", &ExitStatus::code)
      .def_readonly("signal", &ExitStatus::signal)
      .def_readonly("timed_out", &ExitStatus::timed_out)
      .def_readonly("out_of_memory", &ExitStatus::out_of_memory);
  py::class_<Process>(module, "Process")
      .def_property_readonly("pid", &Process::pid)
      .def_property_readonly("exit_descriptor", &Process::exit_descriptor)
      .def("release_streams",
           [](const Process& self) {
             const StreamDescriptors streams = call([&] { return self.release_streams(); });
             return std::tuple(streams.in, streams.out, streams.err);
           })
      .def("wait", method(&Process::wait))
      .def("kill", method(&Process::kill))
      .def("send_signal", method(&Process::send_signal))
      .def("resize", method(&Process::resize));
  module.def("signal_number",
             [](const std::string& name) { return call([&] { return signal_number(name); }); });
  module.def("spawn_relay",
             [](int source, int sink) { return call([&] { return spawn_relay(source, sink); }); });
}

inline Process exec(const Sandbox& sandbox, const std::vector<std::string>& argv,
                    const ExecOptions& options) {
  // Ctrl-C during the start would take the result from the caller, and leave the command running.
  return call([&] {
    Result<Process> process = sandbox.exec(argv, options);
    if (process && raises(PyErr_CheckSignals)) {
      (void)process->kill();
    }
    return process;
  });
}

inline void bind_exec(py::class_<Sandbox>& sandbox) {
  sandbox.def("exec", &exec)
      .def("wait_until_idle",
           [](const Sandbox& self, const std::vector<int>& pids, const std::string& path,
              bool expects_path, std::chrono::milliseconds timeout) {
             return call([&] { return self.wait_until_idle({pids, path, expects_path}, timeout); });
           })
      .def("prepare_exec", method(&Sandbox::prepare_exec))
      .def("start_exec",
           [](const Sandbox& self, const std::string& id, bool detached,
              std::optional<TerminalSize> size) {
             return call([&] { return self.start_exec(id, {detached, size}); });
           })
      .def("exec_info", method(&Sandbox::exec_info))
      .def("resize_exec", method(&Sandbox::resize_exec));
}

}  // namespace hutch::python
