#pragma once

#include <pybind11/chrono.h>

#include "python/native/pending.hpp"

HUTCH_RECORD(JobInfo, self.name, hutch::python::decode_paths(self.argv), self.has_terminal,
             self.pid, self.exit ? std::optional(self.exit->code) : std::nullopt,
             self.exit&& self.exit->timed_out, self.exit&& self.exit->out_of_memory,
             std::chrono::duration<double>(self.started.time_since_epoch()).count(), self.log_start,
             self.log_end);
HUTCH_RECORD(JobOutput, pybind11::bytes(self.data), self.offset);

// Commands in the background.
namespace hutch::python {

inline void bind_jobs(py::module_& module, py::class_<Sandbox>& sandbox) {
  using Timeout = std::optional<std::chrono::milliseconds>;
  module.attr("DEFAULT_LOG_LIMIT") = JobOptions{}.log_limit;
  // Opaque, because pybind11 shows every argument of a call that it refuses, secrets included.
  py::class_<JobOptions>(module, "JobOptions")
      .def(py::init<std::string, std::map<std::string, std::string>, std::string, std::string,
                    std::optional<TerminalSize>, Timeout, std::size_t, bool>());
  py::class_<Job>(module, "Job")
      .def_property_readonly("name", &Job::name)
      .def("info", method(&Job::info))
      .def("logs", method(&Job::logs))
      .def("follow_logs",
           [](const Job& self, std::uint64_t offset) {
             return to_python(call([&] { return self.follow_logs(offset); }));
           })
      .def("write", method(&Job::write))
      .def("close_input", method(&Job::close_input))
      .def("attach",
           [](const Job& self, Input in, Output out, Output err) {
             return call([&] { return self.attach({in, out, err, {}, false, true}); });
           })
      .def("begin_wait",
           [](const Job& self, Timeout timeout) {
             return to_python(call([&] { return self.begin_wait(timeout); }));
           })
      .def("kill", method(&Job::kill))
      .def("remove", method(&Job::remove));
  sandbox.def("spawn", method(&Sandbox::spawn))
      .def("job", method(&Sandbox::job))
      .def("jobs", method(&Sandbox::jobs));
}

}  // namespace hutch::python
