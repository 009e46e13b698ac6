#include "images/labels.hpp"
#include "images/recipes/recipes.hpp"

namespace hutch::images {
namespace {

constexpr std::string_view entrypoint =
#include "images/recipes/browser/desktop.sh.inc"
    ;
constexpr std::string_view control =
#include "images/recipes/browser/control.py.inc"
    ;
constexpr std::string_view policies =
#include "images/recipes/browser/policies.json.inc"
    ;
constexpr std::string_view setup =
#include "images/recipes/browser/setup.sh.inc"
    ;

}  // namespace

RunConfig make_browser(const RecipeContext& context) {
  const std::string package_hosts = bootstrap_debian(
      context, {.packages = {"ca-certificates", "chromium", "fonts-liberation", "fonts-noto-cjk",
                             "fonts-noto-color-emoji", "fonts-noto-core", "openbox", "procps",
                             "python3-pil", "python3-xlib", "tigervnc-standalone-server",
                             "tigervnc-tools", "websockify", "xclip"},
                .files = {{"usr/local/bin/hutch-desktop", entrypoint, 0755},
                          {"usr/local/bin/hutch-desktop-control", control, 0755},
                          {"etc/chromium/policies/managed/hutch.json", policies}},
                .script = setup});
  // On the host's network, X clients would find the host's own display under a low number.
  return {.env = {"DISPLAY=:59", "LANG=C.UTF-8"},
          .entrypoint = {"/usr/local/bin/hutch-desktop"},
          .cmd = {"sleep", "infinity"},
          .labels = {{label::desktop, "1"},
                     {label::package_hosts, package_hosts},
                     {label::seccomp, "browser"},
                     {label::shm_size, "1g"}}};
}

}  // namespace hutch::images
