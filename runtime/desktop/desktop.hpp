#pragma once

#include <span>
#include <string>
#include <string_view>

#include "hutch/desktop.hpp"
#include "runtime/desktop/viewer/protocol.hpp"
#include "runtime/sandbox/client/handle.hpp"

// The screen, mouse and keyboard of a sandbox whose image is a desktop. A program in the image does
// the work, so no port need be published and the host speaks no VNC. Its answers are not trusted.
namespace hutch::desktop {

namespace viewer {
/// Finds the sandbox's viewer, or starts one that ends with the sandbox. `timeout` is for a VNC
/// server that is still starting.
Addresses find_or_start(const sandbox::Handle& sandbox, std::chrono::milliseconds timeout);
}  // namespace viewer

/// The addresses of a noVNC page that the host serves. Publishes the VNC port if need be.
viewer::Addresses view(const sandbox::Handle& sandbox);

/// Returns a PNG file.
std::string screenshot(const sandbox::Handle& sandbox, const ScreenshotOptions& options);
ScreenPoint cursor_position(const sandbox::Handle& sandbox);
std::string clipboard(const sandbox::Handle& sandbox);
void set_clipboard(const sandbox::Handle& sandbox, std::string_view text);

enum class Stroke { down, up };

// These return when the active window has processed the input.
void click(const sandbox::Handle& sandbox, ScreenPoint point, MouseButton button, int count,
           const std::string& hold);
void drag(const sandbox::Handle& sandbox, std::span<const ScreenPoint> path, MouseButton button,
          const std::string& hold);
void scroll(const sandbox::Handle& sandbox, ScreenPoint point, int dx, int dy,
            const std::string& hold);
void button(const sandbox::Handle& sandbox, MouseButton button, Stroke stroke);
void type(const sandbox::Handle& sandbox, std::string_view text);
void key(const sandbox::Handle& sandbox, const std::string& chord);
void key(const sandbox::Handle& sandbox, const std::string& chord, Stroke stroke);

}  // namespace hutch::desktop
