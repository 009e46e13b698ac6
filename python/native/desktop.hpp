#pragma once

#include <array>
#include <utility>

#include "python/native/calls.hpp"

namespace hutch::python {

inline void bind_desktop(py::class_<Sandbox>& sandbox) {
  using Text = const std::string&;
  const auto button_named = [](Text name) {
    return call([&] { return parse_mouse_button(name); });
  };
  const auto with_button = [&](decltype(&Sandbox::mouse_down) stroke) {
    return [=](const Sandbox& self, Text name) { method(stroke)(self, button_named(name)); };
  };
  sandbox.def_property_readonly("vnc_password", &Sandbox::vnc_password)
      .def("view_url", method(&Sandbox::view_url))
      .def("screenshot",
           [](const Sandbox& self, std::optional<std::array<int, 4>> region, double scale) {
             ScreenshotOptions options{.scale = scale};
             if (region) {
               const auto [x, y, width, height] = *region;
               options.region = {x, y, width, height};
             }
             return py::bytes(call([&] { return self.screenshot(options); }));
           })
      .def("cursor_position",
           [](const Sandbox& self) {
             const ScreenPoint point = call([&] { return self.cursor_position(); });
             return std::pair(point.x, point.y);
           })
      .def("move_mouse", method(&Sandbox::move_mouse))
      .def("click",
           [=](const Sandbox& self, int x, int y, Text button, int count, Text hold) {
             method (&Sandbox::click)(self, x, y, button_named(button), count, hold);
           })
      .def("drag",
           [=](const Sandbox& self, const std::vector<std::pair<int, int>>& pairs, Text button,
               Text hold) {
             std::vector<ScreenPoint> path;
             path.reserve(pairs.size());
             for (const auto& [x, y] : pairs) {
               path.push_back({x, y});
             }
             method (&Sandbox::drag)(self, path, button_named(button), hold);
           })
      .def("scroll", method(&Sandbox::scroll))
      .def("mouse_down", with_button(&Sandbox::mouse_down))
      .def("mouse_up", with_button(&Sandbox::mouse_up))
      .def("type", method(&Sandbox::type))
      .def("key", method(&Sandbox::key))
      .def("key_down", method(&Sandbox::key_down))
      .def("key_up", method(&Sandbox::key_up))
      .def("clipboard", method(&Sandbox::clipboard))
      .def("set_clipboard", method(&Sandbox::set_clipboard));
}

}  // namespace hutch::python
