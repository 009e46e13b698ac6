#pragma once

#include <cstddef>
#include <string>

#include "images/catalog.hpp"
#include "images/warnings.hpp"

// These check a pulled or loaded image before any of its layers is read.
namespace hutch::images {

/// `listed` is the number of layers in its manifest.
void require_layer_count(const Record& record, std::size_t listed);

/// If no platform was `asked` for, an image for another processor gets only a warning: the host may
/// emulate it.
void require_platform(const Record& record, const std::string& asked, Warnings& warnings);

}  // namespace hutch::images
