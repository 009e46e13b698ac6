#pragma once

#include <pybind11/chrono.h>

#include "python/native/pending.hpp"

namespace hutch::python {

/// The code can send any bytes as text.
inline py::object decode_output(const std::string& text) {
  return py::bytes(text).attr("decode")("utf-8", "replace");
}

inline py::object from_output(const CellOutput& output) {
  const py::dict data;
  for (const auto& [media_type, bytes] : output.data) {
    data[decode_output(media_type)] = py::bytes(bytes);
  }
  return py::module_::import("hutch._cells")
      .attr("CellOutput")(name_of(output.kind), decode_output(output.text), data,
                          decode_output(output.error_name), decode_output(output.error_value));
}

inline py::object from_result(const CellResult& result) {
  py::list outputs;
  for (const CellOutput& output : result.outputs) {
    outputs.append(from_output(output));
  }
  return py::module_::import("hutch._cells")
      .attr("CellResult")(name_of(result.status), outputs, result.restarted, result.ending,
                          result.omitted_bytes, result.omitted_values);
}

}  // namespace hutch::python

template <>
struct pybind11::detail::type_caster<hutch::CellOutput> {
  static constexpr auto name = const_name("CellOutput");
  static handle cast(const hutch::CellOutput& self, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return hutch::python::from_output(self).release();
  }
};

namespace hutch::python {

inline void bind_kernels(py::module_& module, py::class_<Sandbox>& sandbox) {
  using Text = const std::string&;
  py::class_<Kernel>(module, "Kernel")
      .def_property_readonly("name", &Kernel::name)
      .def_property_readonly("language", &Kernel::language)
      .def_property_readonly("cwd", [](const Kernel& self) { return py::bytes(self.cwd()); })
      .def("begin_run",
           [](const Kernel& self, Text code, std::optional<std::chrono::milliseconds> timeout,
              py::handle on_output, std::size_t output_limit) {
             const CellOptions options{timeout, to_callback<const CellOutput&>(on_output),
                                       output_limit};
             return to_python(call([&] { return self.begin_run(code, options); }), from_result);
           })
      .def("interrupt", method(&Kernel::interrupt))
      .def("restart", method(&Kernel::restart))
      .def("remove", method(&Kernel::remove));
  sandbox.def("kernels", method(&Sandbox::kernels))
      .def("kernel", [](const Sandbox& self, Text language, Text name, Text cwd) {
        return call([&] { return self.kernel({language, name, cwd}); });
      });
}

}  // namespace hutch::python
