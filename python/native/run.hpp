#pragma once

#include <pybind11/chrono.h>

#include "python/native/pending.hpp"

// Commands that run to their end.
namespace hutch::python {

inline py::object to_outcome(const RunResult& result) {
  return py::make_tuple(result.status, py::bytes(result.out), py::bytes(result.err),
                        result.out_omitted, result.err_omitted);
}

inline void bind_run(py::module_& module, py::class_<Sandbox>& sandbox) {
  module.attr("DEFAULT_OUTPUT_LIMIT") = RunOptions::default_output_limit;
  // Opaque, because pybind11 shows every argument of a call that it refuses, secrets included.
  py::class_<RunOptions>(module, "RunOptions")
      .def(py::init<std::map<std::string, std::string>, std::string, std::string, std::string,
                    std::optional<std::chrono::milliseconds>, bool, std::size_t, bool>());
  sandbox.def("begin_run", [](const Sandbox& self, const std::vector<std::string>& argv,
                              const RunOptions& options) {
    return to_python(call([&] { return self.begin_run(argv, options); }), to_outcome);
  });
}

}  // namespace hutch::python
