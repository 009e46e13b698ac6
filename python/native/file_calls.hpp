#pragma once

#include "python/native/calls.hpp"
#include "python/native/pending.hpp"

namespace hutch::python {

inline void bind_file_calls(py::class_<Sandbox>& sandbox) {
  using Text = const std::string&;
  sandbox.def("stat", method(&Sandbox::stat))
      .def("list_files", method(&Sandbox::list_files))
      .def("read_file_range",
           [](const Sandbox& self, Text path, std::uint64_t offset, std::size_t length) {
             return py::bytes(call([&] { return self.read_file_range(path, offset, length); }));
           })
      .def("make_directory", method(&Sandbox::make_directory))
      .def("move_file", method(&Sandbox::move_file))
      .def("remove_file", method(&Sandbox::remove_file))
      .def("watch", [](const Sandbox& self, Text path, bool recursive) {
        return to_python(call([&] { return self.watch(path, recursive); }));
      });
}

}  // namespace hutch::python
