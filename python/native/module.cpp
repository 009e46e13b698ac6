// hutch._native: the C++ API, call for call. The package wraps it in Python's conventions.
#include <pybind11/chrono.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "python/native/builds.hpp"
#include "python/native/desktop.hpp"
#include "python/native/exec.hpp"
#include "python/native/factory.hpp"
#include "python/native/files.hpp"
#include "python/native/host.hpp"
#include "python/native/images.hpp"
#include "python/native/jobs.hpp"
#include "python/native/kernels.hpp"
#include "python/native/lifecycle.hpp"
#include "python/native/networks.hpp"
#include "python/native/pending.hpp"
#include "python/native/remote.hpp"
#include "python/native/run.hpp"
#include "python/native/service.hpp"
#include "python/native/sessions.hpp"
#include "python/native/shell.hpp"
#include "python/native/vaults.hpp"
#include "python/native/volumes.hpp"

namespace hutch::python {
namespace {

void bind_sandbox(py::module_& module) {
  py::class_<Sandbox> sandbox(module, "Sandbox");
  sandbox.def_property_readonly("container_id", &Sandbox::container_id)
      .def_property_readonly("session_id", &Sandbox::session_id)
      .def_property_readonly("store_root",
                             [](const Sandbox& self) { return py::bytes(self.store_root()); })
      .def_property_readonly("is_new", &Sandbox::is_new);
  bind_connectivity(module, sandbox);
  bind_copies(module, sandbox);
  bind_desktop(sandbox);
  bind_exec(sandbox);
  bind_file_calls(sandbox);
  bind_jobs(module, sandbox);
  bind_kernels(module, sandbox);
  bind_lifecycle(module, sandbox);
  bind_run(module, sandbox);
  bind_service(module, sandbox);
  bind_session_calls(sandbox);
  bind_shell(module, sandbox);
}

}  // namespace
}  // namespace hutch::python

PYBIND11_MODULE(_native, module) {
  module.attr("VERSION") = HUTCH_VERSION;
  hutch::python::bind_exec_options(module);
  hutch::python::bind_pending(module);
  hutch::python::bind_process(module);
  hutch::python::bind_host(module);
  hutch::python::bind_session_store(module);
  hutch::python::bind_networks(module);
  hutch::python::bind_vaults(module);
  hutch::python::bind_volumes(module);
  hutch::python::bind_sandbox(module);
  hutch::python::bind_factory(module);
  hutch::python::bind_references(module);
  hutch::python::bind_images(module);
  hutch::python::bind_builds(module);
  hutch::python::bind_remote(module);
}
