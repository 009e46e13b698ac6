#pragma once

// The image labels that Hutch reads.
namespace hutch::images::label {

/// The image's Entrypoint starts a desktop, as docs/desktop.md describes. Any image may set this.
inline constexpr const char* desktop = "hutch.desktop";
/// Where its package managers fetch from, as `list_package_hosts` writes it.
inline constexpr const char* package_hosts = "hutch.package-hosts";
/// It holds a sandbox's changes, so its package managers may name any host. Builds inherit this.
inline constexpr const char* committed = "hutch.committed";
/// What its recipe asked for and the mirrors lacked, one item to a line.
inline constexpr const char* missing = "hutch.missing";

// These weaken a sandbox's isolation, so they are ignored unless the image is trusted.
inline constexpr const char* seccomp = "hutch.seccomp";
inline constexpr const char* shm_size = "hutch.shm-size";

}  // namespace hutch::images::label
