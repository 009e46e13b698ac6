#pragma once

#include <array>
#include <chrono>

#include "python/native/calls.hpp"

namespace hutch::python {

inline const char* name_of_kind(const BuildEvent& event) {
  constexpr std::array names = {"started", "output", "finished", "failed", "warning"};
  return names.at(static_cast<std::size_t>(event.kind));
}

}  // namespace hutch::python

HUTCH_RECORD(BuildEvent, hutch::python::name_of_kind(self), self.id, self.stage, self.step,
             self.steps, hutch::python::decode_path(self.instruction),
             hutch::python::decode_path(self.text), self.cached,
             std::chrono::duration<double>(self.elapsed).count());

namespace hutch::python {

inline void bind_builds(py::module_& module) {
  using Text = std::string;
  using Pairs = std::map<Text, Text>;
  py::class_<BuildOptions>(module, "BuildOptions").def(py::init<Text, bool, bool, Text>());
  py::class_<DockerfileBuild>(module, "DockerfileBuild")
      .def(py::init([](const Text& context, const Text& dockerfile, std::optional<Text> text,
                       Text target, Pairs build_args, Pairs labels, std::vector<Text> names,
                       SandboxConfig config) {
        return DockerfileBuild{.context = context,
                               .dockerfile = dockerfile,
                               .dockerfile_text = std::move(text),
                               .target = std::move(target),
                               .build_args = std::move(build_args),
                               .labels = std::move(labels),
                               .names = std::move(names),
                               .config = std::move(config)};
      }))
      .def_readwrite("secrets", &DockerfileBuild::secrets)
      .def_readwrite("credentials", &DockerfileBuild::credentials)
      .def("add_output", [](DockerfileBuild& self, const Text& path, bool as_tar) {
        using enum BuildOutput::Type;
        self.outputs.push_back({as_tar ? tar : directory, path});
      });

  const auto bind_build = [&]<class Source>(
                              const char* name,
                              Result<ImageInfo> (*build)(const Source&, const BuildOptions&)) {
    module.def(name, [build](const Source& source, BuildOptions options, py::handle on_output,
                             py::handle on_event) {
      options.on_output = to_callback<std::string_view>(on_output);
      options.on_event = to_callback<const BuildEvent&>(on_event);
      return call([&] { return build(source, options); });
    });
  };
  bind_build("build_image", build_image);
  bind_build("build_dockerfile", build_dockerfile);
  module.def("prune_build_cache",
             [](const Text& root) { return call([&] { return prune_build_cache(root); }); });
}

}  // namespace hutch::python
