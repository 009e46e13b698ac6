#pragma once

#include <array>

#include "python/native/calls.hpp"

namespace hutch::python {

inline const char* name_of_kind(const TransferEvent& event) {
  constexpr std::array names = {"started",   "waiting",  "present",   "downloading", "downloaded",
                                "unpacking", "unpacked", "uploading", "uploaded",    "mounted",
                                "retrying",  "finished", "unchanged"};
  return names.at(static_cast<std::size_t>(event.kind));
}

}  // namespace hutch::python

HUTCH_RECORD(TransferEvent, hutch::python::name_of_kind(self), self.digest, self.text, self.done,
             self.total);
HUTCH_RECORD(RemoteImage, self.name, self.media_type, self.digest, self.size, self.platforms);

namespace hutch::python {

inline void bind_images(py::module_& module) {
  using Text = std::string;
  using Texts = std::vector<std::string>;
  py::class_<RegistryCredentials>(module, "RegistryCredentials")
      .def(py::init<Text, Text, Text, Text>());
  py::class_<RegistryOptions>(module, "RegistryOptions")
      .def(py::init<Text, Text, bool, std::map<Text, RegistryCredentials>>());
  py::class_<PullOptions>(module, "PullOptions")
      .def(py::init<Text, RegistryOptions, Texts, Text>());
  py::class_<LoadOptions>(module, "LoadOptions").def(py::init<Text, Text>());
  py::class_<ImportOptions>(module, "ImportOptions").def(py::init<Text, Text, Texts>());
  py::class_<ImageStore>(module, "ImageStore")
      .def_static("open",
                  [](const Text& root, const Texts& image_stores) {
                    return call([&] {
                      return ImageStore::open(root, {image_stores.begin(), image_stores.end()});
                    });
                  })
      .def("list", method(&ImageStore::list))
      .def("find", method(&ImageStore::find))
      .def("config", method(&ImageStore::config))
      .def("history", method(&ImageStore::history))
      .def("pull",
           [](const ImageStore& self, const Text& name, PullOptions options,
              py::handle on_progress) {
             options.on_progress = to_callback<const TransferEvent&>(on_progress);
             return call([&] { return self.pull(name, options); });
           })
      .def("push",
           [](const ImageStore& self, const Text& name, const RegistryOptions& registry,
              bool all_tags, py::handle on_progress) {
             const PushOptions options{registry, all_tags,
                                       to_callback<const TransferEvent&>(on_progress)};
             return call([&] { return self.push(name, options); });
           })
      .def("find_remote", method(&ImageStore::find_remote))
      .def("load",
           [](const ImageStore& self, const Text& path, const LoadOptions& options) {
             return call([&] { return self.load(path, options); });
           })
      .def("import_rootfs",
           [](const ImageStore& self, const Text& path, const Text& name,
              const ImportOptions& options) {
             return call([&] { return self.import_rootfs(path, name, options); });
           })
      .def("commit", method(&ImageStore::commit))
      .def("save", [](const ImageStore& self, const Texts& images,
                      const Text& path) { call([&] { return self.save(images, path); }); })
      .def("tag", method(&ImageStore::tag))
      .def("remove", method(&ImageStore::remove))
      .def("prune", method(&ImageStore::prune))
      .def("login", method(&ImageStore::login))
      .def("check_login", method(&ImageStore::check_login))
      .def("logout", method(&ImageStore::logout));
}

}  // namespace hutch::python
