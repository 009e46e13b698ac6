#include "runtime/build/instructions.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "base/clean_path.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/labels.hpp"
#include "runtime/build/word_reader.hpp"

// The value of a variable or a label may be a secret, so no error shows one.
namespace hutch::build {
namespace {

using images::RunConfig;
using Words = std::vector<std::string>;

/// Removes the first word from `text`, and returns it.
std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(WordReader::blanks));
  text = trim(text.substr(word.size()));
  return word;
}

/// As in Docker, what is not a JSON array is taken for the shell's form.
std::optional<Words> try_parse_array(std::string_view text) {
  const auto only_flat = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > 1) {
      fail(ErrorCode::invalid_argument, "its array may hold only strings");
    }
    return true;
  };
  const Json array = text.starts_with('[') ? try_parse_json(text, only_flat) : Json();
  if (!array.is_array()) {
    return std::nullopt;
  }
  Words words;
  for (const Json& member : array) {
    if (!member.is_string()) {
      fail(ErrorCode::invalid_argument, "its array may hold only strings");
    }
    check_text(words.emplace_back(member.get<std::string>()));
  }
  return words;
}

Words parse_command(std::string_view text, const RunConfig& config) {
  Words in_shell = config.shell.empty() ? Words{"/bin/sh", "-c"} : config.shell;
  in_shell.emplace_back(text);
  return try_parse_array(text).value_or(in_shell);
}

std::string expand(std::string_view text, const RunConfig& config) {
  return WordReader(text, config.env).read("");
}

/// Returns NAME=VALUE entries.
Words parse_pairs(std::string_view text, const RunConfig& config) {
  WordReader reader(text, config.env);
  Words entries = {reader.read(WordReader::blanks)};
  if (cut(entries.front(), '=').after) {
    std::ranges::move(reader.read_all(), std::back_inserter(entries));
  } else if (!reader.at_end()) {
    // In the older form, `ENV NAME VALUE`, the value is the rest of the line.
    entries.front() += "=" + reader.read("");
  }
  for (const std::string& entry : entries) {
    if (const Cut parts = cut(entry, '='); parts.before.empty() || !parts.after) {
      fail(ErrorCode::invalid_argument, "expected NAME=VALUE, with quotes around any blanks");
    }
  }
  return entries;
}

void apply_env(std::string_view text, RunConfig& config) {
  const Words entries = parse_pairs(text, config);
  std::map<std::string, std::size_t> positions;
  for (const std::string& entry : config.env) {
    positions.emplace(cut(entry, '=').before, &entry - config.env.data());
  }
  for (const std::string& entry : entries) {
    const auto [position, is_new] = positions.emplace(cut(entry, '=').before, config.env.size());
    (is_new ? config.env.emplace_back() : config.env[position->second]) = entry;
  }
}

void apply_label(std::string_view text, RunConfig& config) {
  namespace label = images::label;
  for (const std::string& entry : parse_pairs(text, config)) {
    const Cut parts = cut(entry, '=');
    // An image that is made here inherits the trust that these labels get.
    if (parts.before == label::seccomp || parts.before == label::shm_size ||
        parts.before == label::package_hosts) {
      fail(ErrorCode::invalid_argument, "only Hutch sets the label {}", parts.before);
    }
    config.labels[std::string(parts.before)] = *parts.after;
  }
}

void add_to_set(Words& members, Words more) {
  std::ranges::move(more, std::back_inserter(members));
  std::ranges::sort(members);
  members.erase(std::unique(members.begin(), members.end()), members.end());
}

void apply_expose(std::string_view text, RunConfig& config) {
  constexpr std::size_t most_ports = 3 << 16;
  Words ports;
  const std::string expanded = to_lower(expand(text, config));
  for (std::string_view rest = trim(expanded); !rest.empty();) {
    const std::string_view word = take_word(rest);
    const Cut parts = cut(word, '/');
    const Cut range = cut(parts.before, '-');
    const std::string_view protocol = parts.after.value_or("tcp");
    const int first = parse_integer<std::uint16_t>(range.before).value_or(0);
    const int last = parse_integer<std::uint16_t>(range.after.value_or(range.before)).value_or(0);
    if (first == 0 || last < first ||
        (protocol != "tcp" && protocol != "udp" && protocol != "sctp")) {
      fail(ErrorCode::invalid_argument, "expected PORT[-PORT][/tcp|/udp], not {}", quote(word));
    }
    for (int port = first; port <= last; ++port) {
      ports.push_back(fmt::format("{}/{}", port, protocol));
    }
    if (ports.size() > most_ports) {
      fail(ErrorCode::invalid_argument, "it names more than {} ports", most_ports);
    }
  }
  add_to_set(config.exposed_ports, std::move(ports));
}

void apply_volume(std::string_view text, RunConfig& config) {
  Words paths;
  if (const std::optional<Words> array = try_parse_array(text)) {
    WordReader reader("", config.env);
    for (const std::string& path : *array) {
      paths.push_back(reader.expand(path));
    }
  } else {
    paths = WordReader(text, config.env).read_all();
  }
  if (std::ranges::any_of(paths, [](const std::string& path) { return clean_path(path) == "/"; })) {
    fail(ErrorCode::invalid_argument, "a volume needs a path other than /");
  }
  add_to_set(config.volumes, std::move(paths));
}

void set_health_option(std::string_view option, HealthCheck& check) {
  using Duration = std::chrono::milliseconds HealthCheck::*;
  constexpr auto durations = std::to_array<std::pair<std::string_view, Duration>>(
      {{"--interval", &HealthCheck::interval},
       {"--timeout", &HealthCheck::timeout},
       {"--start-period", &HealthCheck::start_period},
       {"--start-interval", &HealthCheck::start_interval}});
  const Cut parts = cut(option, '=');
  const std::string_view value = parts.after.value_or("");
  for (const auto& [name, member] : durations) {
    if (name == parts.before) {
      check.*member = parse_duration(value);
      return;
    }
  }
  const auto retries = parse_integer<std::uint32_t>(value);
  if (parts.before != "--retries" || !retries) {
    fail(
        ErrorCode::invalid_argument,
        "{} is not --interval=, --timeout=, --start-period=, --start-interval= or --retries=NUMBER",
        quote(option));
  }
  check.retries = *retries;
}

void apply_healthcheck(std::string_view text, RunConfig& config) {
  HealthCheck check;
  while (text.starts_with("--")) {
    set_health_option(take_word(text), check);
  }
  const std::string kind = to_upper(take_word(text));
  const std::optional<Words> array = try_parse_array(text);
  if (kind == "NONE" && text.empty()) {
    check = {.test = {kind}};
  } else if (kind != "CMD" || text.empty() || array == Words()) {
    fail(ErrorCode::invalid_argument, "expected NONE, or CMD and a command");
  } else {
    check.test = array.value_or(Words{std::string(text)});
    check.test.insert(check.test.begin(), array ? "CMD" : "CMD-SHELL");
  }
  config.healthcheck = std::move(check);
}

void apply_onbuild(std::string_view text, RunConfig& config) {
  std::string_view rest = text;
  if (const std::string keyword = to_upper(take_word(rest));
      keyword == "ONBUILD" || keyword == "FROM" || keyword == "MAINTAINER") {
    fail(ErrorCode::invalid_argument, "{} cannot wait for a later build", keyword);
  }
  config.on_build.emplace_back(text);
}

void apply_stop_signal(std::string_view text, RunConfig& config) {
  config.stop_signal = expand(text, config);
  parse_signal(config.stop_signal);
}

void apply_workdir(std::string_view text, RunConfig& config) {
  const std::string path = expand(text, config);
  config.working_dir = clean_path(path.starts_with('/') ? path : config.working_dir + "/" + path);
}

struct ConfigInstruction {
  std::string_view keyword;
  void (*apply)(std::string_view text, RunConfig& config);
};

constexpr auto config_instructions = std::to_array<ConfigInstruction>({
    {"CMD",
     [](std::string_view text, RunConfig& config) { config.cmd = parse_command(text, config); }},
    {"ENTRYPOINT", [](std::string_view text,
                      RunConfig& config) { config.entrypoint = parse_command(text, config); }},
    {"ENV", apply_env},
    {"EXPOSE", apply_expose},
    {"HEALTHCHECK", apply_healthcheck},
    {"LABEL", apply_label},
    {"ONBUILD", apply_onbuild},
    {"STOPSIGNAL", apply_stop_signal},
    {"USER", [](std::string_view text, RunConfig& config) { config.user = expand(text, config); }},
    {"VOLUME", apply_volume},
    {"WORKDIR", apply_workdir},
});

[[noreturn]] void refuse_keyword(std::string_view keyword) {
  Words known;
  for (const ConfigInstruction& one : config_instructions) {
    known.emplace_back(one.keyword);
  }
  fail(ErrorCode::unsupported, "{} is not one of {}", quote(cut(keyword, '=').before),
       join(known, ", "));
}

}  // namespace

void ConfigEditor::apply(std::string_view instruction) {
  check_text(instruction);
  std::string_view text = trim(instruction);
  if (text.find('\n') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "it has several lines; give each as a change of its own");
  }
  const std::string keyword = to_upper(take_word(text));
  const auto* found = std::ranges::find(config_instructions, keyword, &ConfigInstruction::keyword);
  if (found == config_instructions.end()) {
    refuse_keyword(keyword);
  }
  if (text.empty()) {
    fail(ErrorCode::invalid_argument, "{} needs an argument", keyword);
  }
  in_context(keyword, [&] { found->apply(text, config_); });
  has_set_cmd_ = has_set_cmd_ || keyword == "CMD";
  if (keyword == "ENTRYPOINT" && !has_set_cmd_) {
    config_.cmd.clear();
  }
}

void apply_changes(const std::vector<std::string>& changes, images::RunConfig& config) {
  ConfigEditor editor(config);
  for (const std::string& change : changes) {
    in_context("a change", [&] { editor.apply(change); });
  }
}

}  // namespace hutch::build
