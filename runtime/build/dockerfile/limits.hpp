#pragma once

#include <cstddef>

// What a Dockerfile may ask for. docs/dockerfile.md lists these for users.
namespace hutch::dockerfile::limits {

inline constexpr std::size_t file_size = std::size_t{4} << 20;
inline constexpr std::size_t instructions = 10'000;
/// The images that `--from` names count too.
inline constexpr std::size_t stages = 1'000;
/// Of one image or stage.
inline constexpr std::size_t triggers = 1'000;

/// Of what the variables of one instruction stand for, together.
inline constexpr std::size_t expansion = std::size_t{1} << 20;
/// Of "${A:-${B:-...}}".
inline constexpr std::size_t nesting = 32;
/// The bytes that planning a build may copy or compare, since variables multiply a file's text.
inline constexpr std::size_t work = std::size_t{64} << 20;

}  // namespace hutch::dockerfile::limits
