#pragma once

#include "python/native/calls.hpp"
#include "python/native/pending.hpp"

namespace hutch::python {

inline void bind_copies(py::module_& module, py::class_<Sandbox>& sandbox) {
  using Text = const std::string&;
  module.attr("DEFAULT_READ_LIMIT") = Sandbox::default_read_limit;
  sandbox
      .def("upload_file",
           [](const Sandbox& self, Text source, Text target, py::handle callback) {
             const CopyProgress progress = to_callback<std::uint64_t>(callback);
             call([&] { return self.upload_file(source, target, progress); });
           })
      .def("download_file",
           [](const Sandbox& self, Text source, Text target, py::handle callback) {
             const CopyProgress progress = to_callback<std::uint64_t>(callback);
             call([&] { return self.download_file(source, target, progress); });
           })
      .def("read_file",
           [](const Sandbox& self, Text path, std::size_t limit) {
             return py::bytes(call([&] { return self.read_file(path, limit); }));
           })
      .def(
          "write_file",
          [](const Sandbox& self, Text path, std::string_view content, std::optional<mode_t> mode) {
            const auto permissions =
                mode ? std::optional(std::filesystem::perms(*mode)) : std::nullopt;
            call([&] { return self.write_file(path, content, permissions); });
          })
      .def("copy_in", method(&Sandbox::copy_in))
      .def("copy_out", method(&Sandbox::copy_out))
      .def("copy_tar_in",
           [](const Sandbox& self, int tar, Text path, bool keep_owners, bool skip_unmapped_owners,
              bool follow_links) {
             const UnpackOptions options{keep_owners, skip_unmapped_owners, follow_links};
             call([&] { return self.copy_tar_in(tar, path, options); });
           })
      .def("copy_tar_out", method(&Sandbox::copy_tar_out))
      .def("export_rootfs",
           [](const Sandbox& self, Text path) { call([&] { return self.export_rootfs(path); }); })
      .def("size", method(&Sandbox::size));
}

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
