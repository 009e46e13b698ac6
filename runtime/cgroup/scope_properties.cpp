#include "runtime/cgroup/scope_properties.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "runtime/cgroup/limits.hpp"

namespace hutch::cgroup {
namespace {

constexpr std::uint64_t default_weight = 100;
/// What systemd takes for cpu.idle, since version 252.
constexpr std::uint64_t idle_weight = 0;

/// It is empty if the cgroup lacks that controller.
std::string content_of(const std::string& directory, const char* file) {
  return std::string(
      trim(try_read_file(current_directory, fmt::format("{}/{}", directory, file)).value_or("")));
}

/// Undoes what systemd does to an I/O weight when it writes BFQ's, which ends at 1000.
std::uint64_t from_bfq_weight(std::uint64_t weight) {
  return weight <= default_weight ? weight : default_weight + (weight - default_weight) * 11;
}

/// The lines are "default WEIGHT" and "MAJOR:MINOR WEIGHT". BFQ's count where they were changed.
void read_io_weights(const std::string& directory, ScopeProperties& properties) {
  for (const bool is_bfq : {false, true}) {
    const std::string content = content_of(directory, is_bfq ? "io.bfq.weight" : "io.weight");
    for (const std::string_view line : split(content, '\n')) {
      const auto [device, number] = cut(line, ' ');
      const auto weight = parse_integer<std::uint64_t>(number.value_or(""));
      const std::string name =
          device == "default" ? "IOWeight" : fmt::format("IODeviceWeight /dev/block/{}", device);
      if (weight && !(weight == default_weight && properties.contains(name))) {
        properties[name] = is_bfq ? from_bfq_weight(*weight) : *weight;
      }
    }
  }
}

/// The kernel has checked and normalized these, however they were asked for.
ScopeProperties read_properties(const std::string& unified, const std::string& legacy_cpu) {
  ScopeProperties properties;
  const auto read = [&](const char* name, const std::string& directory, const char* file) {
    const std::string text = content_of(directory, file);
    if (const auto value = text == "max" ? UINT64_MAX : parse_integer<std::uint64_t>(text)) {
      properties[name] = *value;
    }
  };
  if (!legacy_cpu.empty()) {
    read("CPUShares", legacy_cpu, "cpu.shares");
  } else if (content_of(unified, "cpu.idle") == "1") {
    properties["CPUWeight"] = idle_weight;
  } else {
    read("CPUWeight", unified, "cpu.weight");
  }
  read("MemoryLow", unified, "memory.low");
  read("MemoryMin", unified, "memory.min");
  read_io_weights(unified, properties);
  return properties;
}

}  // namespace

ScopeProperties properties_for(const spec::Limits& limits) {
  return {{"CPUWeight", static_cast<std::uint64_t>(cpu_weight_of(limits))},
          {"MemoryLow", static_cast<std::uint64_t>(limits.memory_reservation.value_or(0))}};
}

ScopeProperties properties_missing_above(const Paths& paths) {
  ScopeProperties wanted = read_properties(paths.unified, paths.cpu);
  const ScopeProperties above = read_properties(
      split_path(paths.unified).parent, paths.cpu.empty() ? "" : split_path(paths.cpu).parent);
  // systemd does not take a device's weight back, so one that has gone becomes the general one.
  for (const auto& [name, value] : above) {
    if (name.starts_with("IODeviceWeight") && wanted.contains("IOWeight")) {
      wanted.emplace(name, wanted.at("IOWeight"));
    }
  }
  std::erase_if(wanted, [&](const auto& property) {
    const auto found = above.find(property.first);
    return found != above.end() && found->second == property.second;
  });
  return wanted;
}

}  // namespace hutch::cgroup
