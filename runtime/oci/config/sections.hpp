#pragma once

#include <array>

#include "runtime/oci/config/config.hpp"
#include "runtime/oci/config/field.hpp"

// The parts of a config that have a file of their own.
namespace hutch::oci {

void read_process(const Field& process, Config& config);
/// Reads the whole `linux` section.
void read_linux(const Field& section, Config& config);
void read_seccomp(const Field& seccomp, Config& config);
Resources read_resources(const Field& resources);
IdMap read_mappings(const Field& mappings);
/// Parses a list such as "0-3,7". `items` is what it lists, for the error.
BitMask read_bit_mask(const Field& field, std::string_view items);

// These have the kernel's values, some of which older headers lack.
inline constexpr auto memory_policy_modes = std::to_array<Named<int>>({
    {"MPOL_DEFAULT", 0},
    {"MPOL_PREFERRED", 1},
    {"MPOL_BIND", 2},
    {"MPOL_INTERLEAVE", 3},
    {"MPOL_LOCAL", 4},
    {"MPOL_PREFERRED_MANY", 5},
    {"MPOL_WEIGHTED_INTERLEAVE", 6},
});
inline constexpr auto memory_policy_flags = std::to_array<Named<int>>({
    {"MPOL_F_NUMA_BALANCING", 1 << 13},
    {"MPOL_F_RELATIVE_NODES", 1 << 14},
    {"MPOL_F_STATIC_NODES", 1 << 15},
});

/// Every architecture that the specification names. Those that the host cannot run are ignored.
inline constexpr std::array<std::string_view, 23> seccomp_architectures = {
    "SCMP_ARCH_AARCH64",  "SCMP_ARCH_ARM",         "SCMP_ARCH_LOONGARCH64", "SCMP_ARCH_M68K",
    "SCMP_ARCH_MIPS",     "SCMP_ARCH_MIPS64",      "SCMP_ARCH_MIPS64N32",   "SCMP_ARCH_MIPSEL",
    "SCMP_ARCH_MIPSEL64", "SCMP_ARCH_MIPSEL64N32", "SCMP_ARCH_PARISC",      "SCMP_ARCH_PARISC64",
    "SCMP_ARCH_PPC",      "SCMP_ARCH_PPC64",       "SCMP_ARCH_PPC64LE",     "SCMP_ARCH_RISCV64",
    "SCMP_ARCH_S390",     "SCMP_ARCH_S390X",       "SCMP_ARCH_SH",          "SCMP_ARCH_SHEB",
    "SCMP_ARCH_X32",      "SCMP_ARCH_X86",         "SCMP_ARCH_X86_64"};

}  // namespace hutch::oci
