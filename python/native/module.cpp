// hutch._native: the C++ API, call for call. The package wraps it in Python's conventions.
#include <pybind11/chrono.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "python/native/builds.hpp"
#include "python/native/calls.hpp"
#include "python/native/config.hpp"
#include "python/native/desktop.hpp"
#include "python/native/file_calls.hpp"
#include "python/native/jobs.hpp"
#include "python/native/kernels.hpp"
#include "python/native/networks.hpp"
#include "python/native/pending.hpp"
#include "python/native/prepared.hpp"
#include "python/native/references.hpp"
#include "python/native/remote.hpp"
#include "python/native/run.hpp"
#include "python/native/service.hpp"
#include "python/native/shell.hpp"
#include "python/native/stores.hpp"
#include "python/native/usage.hpp"
#include "python/native/volumes.hpp"

namespace hutch::python {
namespace {

using std::chrono::milliseconds;

void bind_exec_options(py::module_& module) {
  py::enum_<Input>(module, "Input").value("null", Input::null).value("pipe", Input::pipe);
  py::enum_<Output>(module, "Output")
      .value("null", Output::null)
      .value("pipe", Output::pipe)
      .value("merge", Output::merge);
  py::class_<TerminalSize>(module, "TerminalSize").def(py::init<std::uint16_t, std::uint16_t>());
  py::class_<ExecOptions>(module, "ExecOptions")
      .def(py::init<std::map<std::string, std::string>, std::string, std::string, Input, Output,
                    Output, std::optional<TerminalSize>, std::optional<milliseconds>>(),
           py::arg("env"), py::arg("cwd"), py::arg("user"), py::arg("stdin"), py::arg("stdout"),
           py::arg("stderr"), py::arg("tty"), py::arg("timeout"))
      .def_readwrite("shell", &ExecOptions::shell);
}

void bind_process(py::module_& module) {
  py::class_<ExitStatus>(module, "ExitStatus")
      .def_readonly("code", &ExitStatus::code)
      .def_readonly("signal", &ExitStatus::signal)
      .def_readonly("timed_out", &ExitStatus::timed_out)
      .def_readonly("out_of_memory", &ExitStatus::out_of_memory);
  py::class_<Process>(module, "Process")
      .def_property_readonly("pid", &Process::pid)
      .def_property_readonly("exit_descriptor", &Process::exit_descriptor)
      .def("release_streams",
           [](const Process& self) {
             const StreamDescriptors streams = call([&] { return self.release_streams(); });
             return std::tuple(streams.in, streams.out, streams.err);
           })
      .def("wait", method(&Process::wait))
      .def("kill", method(&Process::kill))
      .def("send_signal", method(&Process::send_signal))
      .def("resize", method(&Process::resize));
  module.def("signal_number",
             [](const std::string& name) { return call([&] { return signal_number(name); }); });
  module.def("spawn_relay",
             [](int source, int sink) { return call([&] { return spawn_relay(source, sink); }); });
}

Process exec(const Sandbox& sandbox, const std::vector<std::string>& argv,
             const ExecOptions& options) {
  // Ctrl-C during the start would take the result from the caller, and leave the command running.
  return call([&] {
    Result<Process> process = sandbox.exec(argv, options);
    if (process && raises(PyErr_CheckSignals)) {
      (void)process->kill();
    }
    return process;
  });
}

py::dict to_dict(const SandboxStats& stats) {
  using namespace py::literals;
  const auto traffic = [](const Traffic& one) {
    return py::dict("bytes"_a = one.bytes, "packets"_a = one.packets, "errors"_a = one.errors,
                    "dropped"_a = one.dropped);
  };
  py::list interfaces;
  for (const InterfaceStats& one : stats.interfaces) {
    interfaces.append(py::dict("name"_a = decode_path(one.name),
                               "received"_a = traffic(one.received), "sent"_a = traffic(one.sent)));
  }
  return py::dict("id"_a = stats.id, "name"_a = stats.name,
                  "cpu_usage_usec"_a = stats.cpu_usage_usec, "cpu_percent"_a = stats.cpu_percent,
                  "memory_bytes"_a = stats.memory_bytes, "memory_limit"_a = stats.memory_limit,
                  "pids"_a = stats.pids, "pids_limit"_a = stats.pids_limit,
                  "cpu_user_usec"_a = stats.cpu_user_usec, "cpu_periods"_a = stats.cpu_periods,
                  "cpu_throttled_periods"_a = stats.cpu_throttled_periods,
                  "cpu_throttled_usec"_a = stats.cpu_throttled_usec,
                  "memory_cache_bytes"_a = stats.memory_cache_bytes, "interfaces"_a = interfaces);
}

void bind_lifecycle(py::module_& module, py::class_<Sandbox>& sandbox) {
  py::list updatable;
  for_each_updatable_field([&](const char* name, auto /*field*/) { updatable.append(name); });
  module.attr("UPDATABLE_FIELDS") = updatable;
  py::class_<SandboxUpdate>(module, "Update").def(py::init(&to_update));
  py::class_<LogReader>(module, "LogReader").def("read", [](const LogReader& self) {
    return py::bytes(call([&] { return self.read(); }).data);
  });

  sandbox.def_property_readonly("labels", &Sandbox::labels)
      .def_property_readonly("annotations", &Sandbox::annotations)
      .def("status",
           [](const Sandbox& self) { return name_of(call([&] { return self.status(); })); })
      .def("start", method(&Sandbox::start))
      .def("start_attached",
           [](const Sandbox& self, Input in, Output out, Output err, TerminalSize size) {
             return call([&] { return self.start_attached({in, out, err, size}); });
           })
      .def("stop", method(&Sandbox::stop))
      .def("restart", method(&Sandbox::restart))
      .def("kill", method(&Sandbox::kill))
      .def("wait", method(&Sandbox::wait))
      .def("pause", method(&Sandbox::pause))
      .def("unpause", method(&Sandbox::unpause))
      .def("update", method(&Sandbox::update))
      .def("stats", [](const Sandbox& self) { return to_dict(call([&] { return self.stats(); })); })
      .def("inspect", method(&Sandbox::inspect));
}

void bind_sandbox(py::module_& module) {
  using Text = const std::string&;
  module.attr("DEFAULT_READ_LIMIT") = Sandbox::default_read_limit;
  using Texts = std::vector<std::string>;
  py::class_<NetworkChange>(module, "NetworkChange")
      .def(py::init<Texts, Texts, std::vector<int>, std::vector<int>, std::optional<std::string>,
                    std::optional<bool>>());
  py::class_<Sandbox> sandbox(module, "Sandbox");
  bind_desktop(sandbox);
  bind_file_calls(sandbox);
  bind_jobs(module, sandbox);
  bind_kernels(module, sandbox);
  bind_lifecycle(module, sandbox);
  bind_run(module, sandbox);
  bind_ports(module, sandbox);
  bind_service(module, sandbox);
  bind_shell(module, sandbox);
  bind_prepared_commands(sandbox);
  sandbox.def_property_readonly("container_id", &Sandbox::container_id)
      .def_property_readonly("session_id", &Sandbox::session_id)
      .def_property_readonly("store_root",
                             [](const Sandbox& self) { return py::bytes(self.store_root()); })
      .def_property_readonly("is_new", &Sandbox::is_new)
      .def_property_readonly(
          "host_port",
          [](const Sandbox& self) { return without_gil([&] { return self.host_port(); }); })
      .def("exec", &exec)
      .def("wait_until_idle",
           [](const Sandbox& self, const std::vector<int>& pids, Text path, bool expects_path,
              milliseconds timeout) {
             return call([&] { return self.wait_until_idle({pids, path, expects_path}, timeout); });
           })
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
      .def("size", method(&Sandbox::size))
      .def("processes", method(&Sandbox::processes))
      .def("ports", method(&Sandbox::ports))
      .def("port", method(&Sandbox::port))
      .def("wait_for_port", method(&Sandbox::wait_for_port))
      .def("change_network", method(&Sandbox::change_network))
      .def("net_log", method(&Sandbox::net_log))
      .def("follow_net_log",
           [](const Sandbox& self, const py::function& callback) {
             const auto on_event = to_callback<const NetworkEvent&>(callback);
             call([&] { return self.follow_net_log(on_event); });
           })
      .def("attach",
           [](const Sandbox& self, Text source) {
             return py::bytes(call([&] { return self.attach(source); }));
           })
      .def("skills", method(&Sandbox::skills))
      .def("save_artifact", method(&Sandbox::save_artifact))
      .def("fork", method(&Sandbox::fork))
      .def("create_snapshot", method(&Sandbox::create_snapshot))
      .def("snapshots", method(&Sandbox::snapshots))
      .def("restore_snapshot", method(&Sandbox::restore_snapshot))
      .def("remove_snapshot", method(&Sandbox::remove_snapshot))
      .def("diff", method(&Sandbox::diff))
      .def("set_ttl", method(&Sandbox::set_ttl))
      .def("set_idle_timeout", method(&Sandbox::set_idle_timeout))
      .def("mounts", [](const Sandbox& self) { return call([&] { return self.info(); }).mounts; })
      .def("discard", method(&Sandbox::discard))
      .def("remove", [](const Sandbox& self, bool volumes) {
        call([&] { return self.remove({.volumes = volumes}); });
      });
}

/// Binds `run` or `create`. Python has merged any overrides into a whole config.
auto with_config(decltype(&SandboxFactory::run) make) {
  return [make](const SandboxFactory& self, const std::string& session_id,
                std::optional<int> host_port, const SandboxConfig* wanted) {
    Overrides overrides;
    if (wanted != nullptr) {
      overrides = [wanted](SandboxConfig& config) { config = *wanted; };
    }
    return call([&] { return (self.*make)(session_id, host_port, overrides); });
  };
}

void bind_factory(py::module_& module) {
  // Opaque, because pybind11 shows every argument of a call that it refuses, secrets included.
  py::class_<SandboxConfig>(module, "Config").def(py::init(&to_config));
  module.def("load_config", [](const std::string& file) {
    return to_fields(call([&] { return load_config(file); }));
  });
  py::class_<SandboxFactory>(module, "SandboxFactory")
      .def_static("get_instance",
                  [](const std::optional<SandboxConfig>& config) {
                    return call([&] { return SandboxFactory::get_instance(config); });
                  })
      .def_static("open",
                  [](const SandboxConfig& config) {
                    return call([&] { return SandboxFactory::open(config); });
                  })
      .def("config", [](const SandboxFactory& self) { return to_fields(self.config()); })
      .def_property_readonly(
          "store_root", [](const SandboxFactory& self) { return py::bytes(self.store_root()); })
      .def("run", with_config(&SandboxFactory::run))
      .def("create", with_config(&SandboxFactory::create))
      .def("get", method(&SandboxFactory::get))
      .def("remove", method(&SandboxFactory::remove))
      .def("list", method(&SandboxFactory::list));
}

}  // namespace
}  // namespace hutch::python

PYBIND11_MODULE(_native, module) {
  module.attr("VERSION") = HUTCH_VERSION;
  hutch::python::bind_exec_options(module);
  hutch::python::bind_pending(module);
  hutch::python::bind_process(module);
  hutch::python::bind_usage(module);
  hutch::python::bind_session_store(module);
  hutch::python::bind_networks(module);
  hutch::python::bind_vaults(module);
  hutch::python::bind_volumes(module);
  hutch::python::bind_sandbox(module);
  hutch::python::bind_factory(module);
  hutch::python::bind_references(module);
  hutch::python::bind_images(module);
  hutch::python::bind_builds(module);
  hutch::python::bind_host(module);
  hutch::python::bind_remote(module);
}
