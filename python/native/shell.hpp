#pragma once

#include "python/native/run.hpp"

// Lasting shells.
namespace hutch::python {

inline void bind_shell(py::module_& module, py::class_<Sandbox>& sandbox) {
  using Text = const std::string&;
  using Variables = std::map<std::string, std::string>;
  py::class_<Shell>(module, "Shell")
      .def_property_readonly("name", &Shell::name)
      .def("options",
           [](const Shell& self) {
             const ShellOptions options = self.options();
             py::dict env;
             for (const auto& [name, value] : options.env) {
               env[py::bytes(name)] = py::bytes(value);
             }
             return py::make_tuple(env, py::bytes(options.cwd), py::bytes(options.user),
                                   py::bytes(options.program));
           })
      .def("begin_run",
           [](const Shell& self, Text command, Text input,
              std::optional<std::chrono::milliseconds> timeout, bool merge, std::size_t limit) {
             const ShellRunOptions options{input, timeout, merge, limit};
             return to_python(call([&] { return self.begin_run(command, options); }), to_outcome);
           })
      .def("directory",
           [](const Shell& self) { return decode_path(call([&] { return self.directory(); })); })
      .def("remove", method(&Shell::remove));
  sandbox.def("shells", method(&Sandbox::shells))
      .def("shell", [](const Sandbox& self, Text name, const Variables& env, Text cwd, Text user,
                       Text program) {
        return call([&] { return self.shell(name, {env, cwd, user, program}); });
      });
}

}  // namespace hutch::python
