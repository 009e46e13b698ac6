#pragma once

#include <pybind11/chrono.h>

#include "python/native/calls.hpp"

// Health, attaching, logs and events. Times cross the boundary as nanoseconds since 1970.
namespace hutch::python {

using Nanoseconds = std::optional<std::int64_t>;

inline std::optional<Event::Time> to_time(Nanoseconds time) {
  return time ? std::optional(Event::Time(std::chrono::nanoseconds(*time))) : std::nullopt;
}

inline void bind_service(py::module_& module, py::class_<Sandbox>& sandbox) {
  py::enum_<WaitCondition>(module, "WaitCondition")
      .value("not_running", WaitCondition::not_running)
      .value("stopped", WaitCondition::stopped)
      .value("next_exit", WaitCondition::next_exit)
      .value("removed", WaitCondition::removed)
      .value("running", WaitCondition::running)
      .value("healthy", WaitCondition::healthy)
      .value("unhealthy", WaitCondition::unhealthy);
  module.def("use_delegated_cgroup", [] { return call(use_delegated_cgroup); });

  sandbox.def("shut_down", method(&Sandbox::shut_down))
      .def("rename", method(&Sandbox::rename))
      .def("wait_until",
           [](const Sandbox& self, WaitCondition condition,
              std::optional<std::chrono::milliseconds> timeout, py::handle callback) {
             const auto on_waiting = to_callback<>(callback);
             return call([&] { return self.wait_until(condition, timeout, on_waiting); });
           })
      .def("attach_streams",
           [](const Sandbox& self, Input in, Output out, Output err, bool keeps_input_open,
              py::handle callback) {
             const AttachOptions options{
                 .in = in, .out = out, .err = err, .keeps_input_open = keeps_input_open};
             const auto on_waiting = to_callback<>(callback);
             return call([&] { return self.attach_streams(options, on_waiting); });
           })
      .def("open_logs", [](const Sandbox& self, std::optional<std::size_t> tail, bool follow,
                           bool out, bool err, Nanoseconds since, Nanoseconds until, bool times) {
        return call([&] {
          return self.open_logs({tail, follow, out, err, to_time(since), to_time(until), times});
        });
      });

  py::class_<EventReader>(module, "EventReader")
      .def_static("open",
                  [](const std::string& root, Nanoseconds since, Nanoseconds until, bool follow) {
                    return call([&] {
                      return EventReader::open(root, {to_time(since), to_time(until), follow});
                    });
                  })
      .def("read", [](const EventReader& self) -> py::object {
        const std::optional<Event> event = call([&] { return self.read(); });
        if (!event) {
          return py::none();
        }
        return py::make_tuple(std::chrono::nanoseconds(event->time.time_since_epoch()).count(),
                              event->type, event->action, event->id, event->attributes);
      });
}

}  // namespace hutch::python
