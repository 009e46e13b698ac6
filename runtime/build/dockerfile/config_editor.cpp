#include "runtime/build/dockerfile/config_editor.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/labels.hpp"

// The value of a variable or a label may be a secret, so no error shows one.
namespace hutch::dockerfile {
namespace {

using Pair = std::pair<std::string, std::string>;

/// Every value is expanded before any is set, so one cannot refer to another.
std::vector<Pair> parse_pairs(std::string_view text, Expander expander) {
  std::vector<Pair> pairs;
  while (!text.empty()) {
    Cut parts = cut(take_word(text, expander.escape()), '=');
    // In the older form, `ENV NAME VALUE`, the value is the rest of the line.
    if (!parts.after && pairs.empty() && !text.empty()) {
      parts.after = std::exchange(text, "");
    }
    std::string name = expander.word(parts.before);
    if (name.empty() || !parts.after) {
      fail(ErrorCode::invalid_argument, "expected NAME=VALUE, with quotes around any blanks");
    }
    pairs.emplace_back(std::move(name), expander.word(*parts.after));
  }
  return pairs;
}

std::string describe_pairs(const std::vector<Pair>& pairs) {
  Words entries;
  for (const Pair& pair : pairs) {
    entries.push_back(fmt::format("{}={}", pair.first, pair.second));
  }
  return join(entries, " ");
}

// Docker's history shows lists and durations as Go prints them.

std::string describe_list(const Words& words) {
  return fmt::format("[{}]", join(words, " "));
}

std::string describe_duration(std::chrono::milliseconds duration) {
  const std::int64_t total = duration.count();
  if (total > 0 && total < 1000) {
    return fmt::format("{}ms", total);
  }
  return (total >= 3'600'000 ? fmt::format("{}h", total / 3'600'000) : "") +
         (total >= 60'000 ? fmt::format("{}m", total / 60'000 % 60) : "") +
         fmt::format("{:g}s", static_cast<double>(total % 60'000) / 1000);
}

/// Takes [[IP:]HOST_PORT:]PORT[-PORT][/PROTOCOL]. As in Docker, the host's side is ignored.
void add_ports(std::string_view word, std::set<std::string>& ports, Budget& budget) {
  const Cut parts = cut(word.substr(word.rfind(':') + 1), '/');
  const Cut range = cut(parts.before, '-');
  const std::string protocol = to_lower(parts.after.value_or("tcp"));
  const int first = parse_integer<std::uint16_t>(range.before).value_or(0);
  const int last = parse_integer<std::uint16_t>(range.after.value_or(range.before)).value_or(0);
  if (first == 0 || last < first ||
      (protocol != "tcp" && protocol != "udp" && protocol != "sctp")) {
    fail(ErrorCode::invalid_argument, "expected PORT[-PORT][/tcp|/udp], not {}", quote(word));
  }
  for (int port = first; port <= last; ++port) {
    budget.spend(Budget::entry_size);
    ports.insert(fmt::format("{}/{}", port, protocol));
  }
}

HealthCheck parse_health_options(const Options& flags) {
  const auto duration = [&](std::string_view name) {
    return flags.has(name) ? parse_duration(flags.value(name)) : std::chrono::milliseconds();
  };
  const auto retries =
      parse_integer<std::uint32_t>(flags.has("--retries") ? flags.value("--retries") : "0");
  if (!retries) {
    fail(ErrorCode::invalid_argument, "--retries must be a number");
  }
  return {.interval = duration("--interval"),
          .timeout = duration("--timeout"),
          .start_period = duration("--start-period"),
          .start_interval = duration("--start-interval"),
          .retries = *retries};
}

}  // namespace

ConfigEditor::ConfigEditor(images::RunConfig config, char escape, Budget& budget)
    : config_(std::move(config)),
      escape_(escape),
      budget_(budget),
      ports_(config_.exposed_ports.begin(), config_.exposed_ports.end()),
      volumes_(config_.volumes.begin(), config_.volumes.end()) {
  for (std::size_t position = 0; position < config_.env.size(); ++position) {
    const Cut parts = cut(config_.env[position], '=');
    const std::string name(parts.before);
    env_positions_[name] = position;
    variables_[name] = parts.after.value_or("");
  }
}

std::string ConfigEditor::apply(const Instruction& instruction) {
  using Handler = std::pair<std::string_view, std::string (ConfigEditor::*)(const Instruction&)>;
  static constexpr auto handlers = std::to_array<Handler>({
      {"CMD", &ConfigEditor::apply_command},
      {"ENTRYPOINT", &ConfigEditor::apply_command},
      {"ENV", &ConfigEditor::apply_env},
      {"EXPOSE", &ConfigEditor::apply_expose},
      {"HEALTHCHECK", &ConfigEditor::apply_healthcheck},
      {"LABEL", &ConfigEditor::apply_label},
      {"SHELL", &ConfigEditor::apply_shell},
      {"STOPSIGNAL", &ConfigEditor::apply_stop_signal},
      {"USER", &ConfigEditor::apply_user},
      {"VOLUME", &ConfigEditor::apply_volume},
      {"WORKDIR", &ConfigEditor::apply_workdir},
  });
  if (instruction.keyword == "ONBUILD") {
    if (config_.on_build.size() >= limits::triggers) {
      fail(ErrorCode::invalid_argument, "there are more triggers than the limit of {}",
           limits::triggers);
    }
    config_.on_build.push_back(instruction.with_heredocs());
    return "";
  }
  const auto* handler = std::ranges::find(handlers, instruction.keyword, &Handler::first);
  if (handler == handlers.end()) {
    fail(ErrorCode::unsupported,
         "{} is not one of CMD, ENTRYPOINT, ENV, EXPOSE, HEALTHCHECK, LABEL, ONBUILD, SHELL, "
         "STOPSIGNAL, USER, VOLUME, WORKDIR",
         quote(instruction.keyword));
  }
  return instruction.keyword + " " + (this->*handler->second)(instruction);
}

void ConfigEditor::set_env(const std::string& name, const std::string& value) {
  if (name.empty() || name.find('=') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "a variable's name cannot be empty or hold an equals sign");
  }
  std::string entry = fmt::format("{}={}", name, value);
  if (entry.find('\0') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "a variable cannot hold a NUL byte");
  }
  const auto [position, is_new] = env_positions_.emplace(name, config_.env.size());
  (is_new ? config_.env.emplace_back() : config_.env[position->second]) = std::move(entry);
  variables_[name] = value;
  set_by_env_.insert(name);
}

void ConfigEditor::set_argument(const std::string& name, const std::string& value) {
  if (!set_by_env_.contains(name)) {
    variables_[name] = value;
  }
}

void ConfigEditor::inherit_variables(const ConfigEditor& parent) {
  variables_ = parent.variables_;
  set_by_env_ = parent.set_by_env_;
}

std::string ConfigEditor::absolute(std::string_view path) const {
  if (path.starts_with('/')) {
    return clean_path(path);
  }
  budget_.spend(config_.working_dir.size());
  return clean_path(fmt::format("{}/{}", config_.working_dir, path));
}

Words ConfigEditor::in_shell(std::string_view script) const {
  Words command = config_.shell.empty() ? Words{"/bin/sh", "-c"} : config_.shell;
  budget_.spend_on(command);
  command.emplace_back(script);
  return command;
}

images::RunConfig ConfigEditor::config() const {
  images::RunConfig config = config_;
  config.exposed_ports.assign(ports_.begin(), ports_.end());
  config.volumes.assign(volumes_.begin(), volumes_.end());
  return config;
}

std::string ConfigEditor::apply_command(const Instruction& instruction) {
  const std::optional<Words> array = try_parse_array(instruction.arguments);
  const bool is_cmd = instruction.keyword == "CMD";
  Words& command = is_cmd ? config_.cmd : config_.entrypoint;
  command = array ? *array : in_shell(instruction.arguments);
  has_set_cmd_ = has_set_cmd_ || is_cmd;
  if (!has_set_cmd_) {
    config_.cmd.clear();
  }
  Words quoted;
  for (const std::string& word : command) {
    quoted.push_back(Json(word).dump());
  }
  return describe_list(quoted);
}

std::string ConfigEditor::apply_env(const Instruction& instruction) {
  const std::vector<Pair> pairs = parse_pairs(instruction.arguments, expander());
  for (const auto& [name, value] : pairs) {
    set_env(name, value);
  }
  return describe_pairs(pairs);
}

std::string ConfigEditor::apply_expose(const Instruction& instruction) {
  std::set<std::string> named;
  // Only here does a variable's value become several words.
  for (const std::string& word : split_words(expander().word(instruction.arguments), escape_)) {
    add_ports(word, named, budget_);
  }
  ports_.insert(named.begin(), named.end());
  return describe_list({named.begin(), named.end()});
}

std::string ConfigEditor::apply_healthcheck(const Instruction& instruction) {
  HealthCheck check = parse_health_options(instruction.flags);
  std::string_view text = instruction.arguments;
  const std::string kind = to_upper(take_word(text, escape_));
  const std::optional<Words> array = try_parse_array(text);
  if (kind == "NONE" && text.empty()) {
    check = {.test = {kind}};
  } else if (kind != "CMD" || text.empty() || array == Words()) {
    fail(ErrorCode::invalid_argument, "expected NONE, or CMD and a command");
  } else {
    check.test = array.value_or(Words{std::string(text)});
    check.test.insert(check.test.begin(), array ? "CMD" : "CMD-SHELL");
  }
  config_.healthcheck = check;
  return fmt::format(
      "{{Test:{} Interval:{} Timeout:{} StartPeriod:{} StartInterval:{} Retries:{}}}",
      describe_list(check.test), describe_duration(check.interval),
      describe_duration(check.timeout), describe_duration(check.start_period),
      describe_duration(check.start_interval), check.retries);
}

std::string ConfigEditor::apply_label(const Instruction& instruction) {
  const std::vector<Pair> pairs = parse_pairs(instruction.arguments, expander());
  for (const auto& [name, value] : pairs) {
    set_label(config_, name, value);
  }
  return describe_pairs(pairs);
}

std::string ConfigEditor::apply_shell(const Instruction& instruction) {
  config_.shell = try_parse_array(instruction.arguments).value_or(Words());
  if (config_.shell.empty()) {
    fail(ErrorCode::invalid_argument, R"(expected a JSON array, as in ["/bin/bash", "-c"])");
  }
  return describe_list(config_.shell);
}

std::string ConfigEditor::apply_stop_signal(const Instruction& instruction) {
  config_.stop_signal = expander().word(instruction.arguments);
  parse_signal(config_.stop_signal);
  return config_.stop_signal;
}

std::string ConfigEditor::apply_user(const Instruction& instruction) {
  config_.user = expander().word(instruction.arguments);
  return config_.user;
}

std::string ConfigEditor::apply_volume(const Instruction& instruction) {
  Words paths =
      try_parse_array(instruction.arguments).value_or(split_words(instruction.arguments, escape_));
  Expander words = expander();
  for (std::string& path : paths) {
    path = words.word(path);
    if (clean_path(path) == "/") {
      fail(ErrorCode::invalid_argument, "a volume needs a path other than /");
    }
    volumes_.insert(path);
  }
  return describe_list(paths);
}

std::string ConfigEditor::apply_workdir(const Instruction& instruction) {
  config_.working_dir = absolute(expander().word(instruction.arguments));
  return config_.working_dir;
}

void set_label(images::RunConfig& config, const std::string& name, const std::string& value) {
  namespace label = images::label;
  // An image that is made here inherits the trust that these labels get.
  if (name == label::seccomp || name == label::shm_size || name == label::package_hosts) {
    fail(ErrorCode::invalid_argument, "only Hutch sets the label {}", name);
  }
  config.labels[name] = value;
}

void apply_changes(const std::vector<std::string>& changes, images::RunConfig& config) {
  if (changes.empty()) {
    return;
  }
  Budget budget;
  ConfigEditor editor(config, '\\', budget);
  for (const std::string& change : changes) {
    in_context("a change", [&] {
      if (trim(change).find('\n') != std::string_view::npos) {
        fail(ErrorCode::invalid_argument, "it has several lines; give each as a change of its own");
      }
      const Instruction instruction = parse_instruction(change);
      in_context(instruction.keyword, [&] { editor.apply(instruction); });
    });
  }
  config = editor.config();
}

}  // namespace hutch::dockerfile
