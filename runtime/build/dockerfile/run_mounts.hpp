#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runtime/build/dockerfile/config_editor.hpp"
#include "runtime/build/dockerfile/expander.hpp"
#include "runtime/build/dockerfile/step.hpp"

namespace hutch::dockerfile {

/// Finds the stage or the image that a `from` names.
using StageFinder = std::function<StageIndex(const std::string&)>;

/// Parses the value of `RUN --mount`. `editor` has the working directory.
Mount parse_run_mount(std::string_view text, Expander& expander, const ConfigEditor& editor,
                      const StageFinder& find_stage);

}  // namespace hutch::dockerfile
