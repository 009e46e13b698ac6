#pragma once

#include <cstddef>
#include <cstdint>

// What an image may ask of the host. docs/images.md lists these for users.
namespace hutch::images::limits {

inline constexpr std::size_t manifest_size = std::size_t{4} << 20;
inline constexpr std::size_t config_size = std::size_t{8} << 20;
/// The number of indexes and manifests that may be read to find one image.
inline constexpr int documents = 32;
inline constexpr std::size_t layers = 256;

inline constexpr std::uint64_t layer_entries = 5'000'000;
/// This limits both a layer's tar and the total size of its files.
inline constexpr std::uint64_t layer_size = std::uint64_t{256} << 30;
inline constexpr std::size_t path_depth = 256;

/// These two limit what `load` reads.
inline constexpr std::size_t archive_members = 100'000;
inline constexpr std::uint64_t archive_size = std::uint64_t{1} << 40;

}  // namespace hutch::images::limits
