#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "python/native/calls.hpp"

namespace hutch::python {

inline void bind_images(py::module_& module) {
  using Text = std::string;
  using Texts = std::vector<std::string>;
  py::class_<ImageInfo>(module, "ImageInfo")
      .def_readonly("id", &ImageInfo::id)
      .def_readonly("names", &ImageInfo::names)
      .def_readonly("platform", &ImageInfo::platform)
      .def_readonly("created", &ImageInfo::created)
      .def_readonly("size", &ImageInfo::size)
      .def_readonly("read_only", &ImageInfo::read_only);
  py::class_<RemovedImages>(module, "RemovedImages")
      .def_readonly("names", &RemovedImages::names)
      .def_readonly("ids", &RemovedImages::ids);
  py::class_<RegistryOptions>(module, "RegistryOptions").def(py::init<Text, Text, bool>());
  py::class_<PullOptions>(module, "PullOptions")
      .def(py::init<Text, RegistryOptions, Texts, Text>());
  py::class_<LoadOptions>(module, "LoadOptions").def(py::init<Text, Text>());
  py::class_<ImageStore>(module, "ImageStore")
      .def_static("open",
                  [](const Text& root, const Texts& image_stores) {
                    return call([&] {
                      return ImageStore::open(root, {image_stores.begin(), image_stores.end()});
                    });
                  })
      .def("list", method(&ImageStore::list))
      .def("find", method(&ImageStore::find))
      .def("pull", method(&ImageStore::pull))
      .def("load", method(&ImageStore::load))
      .def("import_rootfs", method(&ImageStore::import_rootfs))
      .def("commit", method(&ImageStore::commit))
      .def("save", method(&ImageStore::save))
      .def("tag", method(&ImageStore::tag))
      .def("remove", method(&ImageStore::remove))
      .def("prune", method(&ImageStore::prune))
      .def("login", method(&ImageStore::login))
      .def("logout", method(&ImageStore::logout));
}

}  // namespace hutch::python
