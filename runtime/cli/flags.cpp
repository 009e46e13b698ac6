#include "runtime/cli/flags.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runtime/cli/env_file.hpp"

namespace hutch::cli {
namespace {

void declare_integer(CommandLine& line, const std::string& name, const std::string& value_name,
                     std::optional<std::int64_t>& target, const std::string& help) {
  const auto handler = [name, &target](const std::string& text) {
    target = parse_integer<std::int64_t>(text);
    if (!target) {
      fail(ErrorCode::invalid_argument, "{} takes a whole number, not {}", split(name, ',').back(),
           quote(text));
    }
  };
  line.option(name, value_name, handler, help);
}

}  // namespace

void CommandFlags::declare(CommandLine& line) {
  line.option("-e,--env", "NAME[=VALUE]", env, "Set a variable; without a value, to ours");
  line.option("--env-file", "FILE", env_files, "Set the variables in a file");
  line.option("-w,--workdir", "DIR", working_dir, "The directory to run in");
  line.option("-u,--user", "USER[:GROUP]", user, "Whom to run as, by name or number");
}

void CommandFlags::add_variables_to(SandboxConfig::Variables& variables) const {
  for (const std::string& path : env_files) {
    const std::string text = read_file(current_directory, path);
    in_context(quote(path), [&] { apply_env_file(text, variables); });
  }
  for (const std::string& entry : env) {
    in_context("-e", [&] { apply_env_entry(entry, variables); });
  }
}

int parse_port_number(std::string_view text) {
  const auto number = parse_integer<std::uint16_t>(text);
  if (number.value_or(0) == 0) {
    fail(ErrorCode::invalid_argument, "{} is not a port from 1 to 65535", quote(text));
  }
  return *number;
}

void declare_duration(CommandLine& line, const std::string& name, Timeout& target,
                      const std::string& help) {
  const auto set = [name, &target](const std::string& text) {
    target = in_context(name, [&] { return parse_duration(text); });
  };
  line.option(name, "DURATION", set, help);
}

void declare_size(CommandLine& line, const std::string& name, std::uint64_t& target,
                  const std::string& help) {
  const auto set = [name, &target](const std::string& text) {
    target = in_context(name, [&] { return parse_size(text); });
  };
  line.option(name, "SIZE", set, help);
}

void declare_pairs(CommandLine& line, const std::string& names, SandboxConfig::Labels& target,
                   const std::string& help) {
  const auto add = [&target](const std::string& entry) { apply_label_entry(entry, target); };
  line.option(names, "NAME=VALUE", add, help);
}

void declare_limits(CommandLine& line, SandboxUpdate& limits) {
  line.option("-m,--memory", "SIZE", limits.mem_limit, "Limit memory, as in 512m or 2g");
  const auto set_cpus = [&limits](const std::string& text) {
    limits.cpus = parse_decimal(text);
    if (!limits.cpus) {
      fail(ErrorCode::invalid_argument, "--cpus takes a number such as 1.5, not {}", quote(text));
    }
  };
  line.option("--cpus", "NUMBER", set_cpus, "Limit CPU time, in cores");
  declare_integer(line, "--cpu-period", "MICROSECONDS", limits.cpu_period,
                  "The period of the quota");
  declare_integer(line, "--cpu-quota", "MICROSECONDS", limits.cpu_quota,
                  "Limit CPU time in each period");
  declare_integer(line, "--pids-limit", "NUMBER", limits.pids_limit,
                  "Limit processes and threads; 0 for any number");
  line.option("--memory-swap", "SIZE", limits.memswap_limit,
              "Limit memory and swap together; -1 for any amount of swap");
  line.option("--memory-reservation", "SIZE", limits.mem_reservation,
              "Memory that the host takes back last");
  declare_integer(line, "-c,--cpu-shares", "NUMBER", limits.cpu_shares,
                  "The weight when CPU time is short (default: 1024)");
  line.option("--cpuset-cpus", "LIST", limits.cpuset_cpus, "The processors to run on, as in 0-3,7");
  line.option("--cpuset-mems", "LIST", limits.cpuset_mems, "The NUMA nodes to take memory from");
}

void apply_limits(const SandboxUpdate& limits, SandboxConfig& config) {
  const auto overlay = [](auto& field, const auto& flag) { field = flag ? flag : field; };
  if (limits.cpus) {
    config.cpu_period = config.cpu_quota = std::nullopt;
  } else if (limits.cpu_quota) {
    config.cpus.reset();
  }
  overlay(config.mem_limit, limits.mem_limit);
  overlay(config.cpus, limits.cpus);
  overlay(config.cpu_period, limits.cpu_period);
  overlay(config.cpu_quota, limits.cpu_quota);
  overlay(config.pids_limit, limits.pids_limit);
  overlay(config.memswap_limit, limits.memswap_limit);
  overlay(config.mem_reservation, limits.mem_reservation);
  overlay(config.cpu_shares, limits.cpu_shares);
  overlay(config.cpuset_cpus, limits.cpuset_cpus);
  overlay(config.cpuset_mems, limits.cpuset_mems);
}

ArchiveFile archive_at(const std::string& path, int stream, std::string_view advice) {
  if (path != "-") {
    return path;
  }
  if (::isatty(stream) == 1) {
    fail(ErrorCode::invalid_argument, "a terminal is no place for an archive; {}", advice);
  }
  return ArchiveFile(stream);
}

}  // namespace hutch::cli
