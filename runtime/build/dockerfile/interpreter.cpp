#include "runtime/build/dockerfile/interpreter.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "images/digest.hpp"

namespace hutch::dockerfile {
namespace {

using SourceKind = Copy::Source::Kind;

constexpr std::array<std::string_view, 5> proxy_arguments = {
    "ALL_PROXY", "FTP_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"};

struct Declaration {
  std::string name;
  std::optional<std::string> value;
};

/// Takes NAME[=DEFAULT]. The default is expanded only if it is used.
Declaration evaluate_argument(std::string_view word, const GlobalScope& global,
                              Expander& expander) {
  const Cut parts = cut(word, '=');
  std::string name(parts.before);
  if (name.empty()) {
    fail(ErrorCode::invalid_argument, "expected NAME or NAME=VALUE");
  }
  std::optional<std::string> value;
  if (const auto given = global.build_args.find(name); given != global.build_args.end()) {
    value = given->second;
  } else if (parts.after) {
    value = expander.word(*parts.after);
  } else if (const auto outer = global.variables.find(name); outer != global.variables.end()) {
    value = outer->second;
  }
  return {std::move(name), std::move(value)};
}

/// Returns the instruction in one line, with the start of its first here-document.
std::string summarize(const Instruction& instruction) {
  std::string line = instruction.keyword;
  std::string_view rest = instruction.text;
  for (rest.remove_prefix(line.size()); !(rest = trim(rest)).empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of(blanks));
    // A URL may hold a password, which belongs in no log.
    const std::optional<Url> url = instruction.keyword == "ADD" ? Url::parse(word) : std::nullopt;
    line.append(" ").append(url && url->userinfo ? url->text_without_userinfo() : word);
    rest.remove_prefix(word.size());
  }
  if (instruction.keyword == "RUN" && !instruction.heredocs.empty()) {
    const Cut first = cut(trim(instruction.heredocs.front().body), '\n');
    line += fmt::format(" ({}{})", first.before, first.after ? "..." : "");
  }
  return printable(line);
}

const std::string& file_name_of(const Heredoc& heredoc) {
  const std::string& name = heredoc.name;
  if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "{} cannot be the name of a file", quote(name));
  }
  return name;
}

/// Returns what the shell is to run. It may be the path of `script`, which this then sets.
std::string shell_script(const Instruction& instruction, std::optional<InlineFile>& script) {
  if (instruction.heredocs.empty() || split_tokens(instruction.arguments, '\\').size() > 1) {
    return instruction.with_heredocs();
  }
  const Heredoc& heredoc = instruction.heredocs.front();
  std::string content = heredoc.content();
  if (!content.starts_with("#!")) {
    return content;
  }
  script = {"/dev/pipes/" + file_name_of(heredoc), std::move(content)};
  return script->name;
}

Run::Network parse_network(const std::string& name) {
  if (name == "none" || name == "host") {
    return name == "none" ? Run::Network::none : Run::Network::host;
  }
  if (!name.empty() && name != "default") {
    fail(ErrorCode::invalid_argument, "--network must be default, none or host");
  }
  return Run::Network::standard;
}

void refuse_privileges(const Options& flags) {
  if (flags.has("--device")) {
    fail(ErrorCode::unsupported, "--device is not supported");
  }
  const std::string security = flags.value("--security");
  if (security == "insecure") {
    fail(ErrorCode::unsupported, "--security=insecure is not supported: every step is sandboxed");
  }
  if (!security.empty() && security != "sandbox") {
    fail(ErrorCode::invalid_argument, "--security must be sandbox");
  }
}

Copy::Source classify_source(std::string name, bool is_add) {
  const std::optional<Url> url = Url::parse(name);
  const bool is_http = url && url->is_http();
  const bool is_git =
      name.starts_with("git@") || (url && (url->scheme == "git" || url->scheme == "ssh")) ||
      (is_http && url->path.substr(0, url->path.find_first_of("?#")).ends_with(".git"));
  if (is_git && is_add) {
    fail(ErrorCode::unsupported, "a Git repository is not supported as a source; clone it in RUN");
  }
  if (is_http && !is_add) {
    fail(ErrorCode::invalid_argument, "a source cannot be a URL; use ADD");
  }
  return {.kind = is_http ? SourceKind::url : SourceKind::path, .name = std::move(name)};
}

/// Returns the sources, and then the destination.
std::vector<Copy::Source> parse_operands(const Instruction& instruction, Expander& expander) {
  std::vector<Copy::Source> operands;
  const auto add_path = [&](std::string_view word) {
    operands.push_back(classify_source(expander.word(word), instruction.keyword == "ADD"));
  };
  if (const std::optional<Words> array = try_parse_array(instruction.arguments)) {
    std::ranges::for_each(*array, add_path);
    return operands;
  }
  auto heredoc = instruction.heredocs.begin();
  for (const Token& token : split_tokens(instruction.arguments, expander.escape())) {
    if (!token.heredoc || heredoc == instruction.heredocs.end()) {
      add_path(token.text);
      continue;
    }
    const std::string content = heredoc->content();
    operands.push_back({SourceKind::text, file_name_of(*heredoc),
                        heredoc->expands ? expander.heredoc(content) : content});
    ++heredoc;
  }
  return operands;
}

void read_copy_flags(const Instruction& instruction, Expander& expander, Copy& copy) {
  const Options& flags = instruction.flags;
  if (flags.is_on("--keep-git-dir")) {
    fail(ErrorCode::unsupported, "--keep-git-dir is not supported, nor is a Git repository");
  }
  copy.chown = expander.word(flags.value("--chown"));
  copy.chmod = expander.word(flags.value("--chmod"));
  copy.link = flags.is_on("--link");
  copy.parents = flags.is_on("--parents");
  copy.excludes = flags.values("--exclude");
  copy.unpack_paths = flags.is_on("--unpack", instruction.keyword == "ADD");
  copy.unpack_urls = flags.is_on("--unpack");
  copy.checksum = expander.word(flags.value("--checksum"));
  if (flags.has("--checksum")) {
    if (copy.sources.size() != 1 || copy.sources.front().kind != SourceKind::url) {
      fail(ErrorCode::invalid_argument, "--checksum needs one source, which is a URL");
    }
    in_context("--checksum", [&] { images::Digest::parse(copy.checksum); });
  }
}

std::string describe_copy(const std::string& keyword, const Copy& copy,
                          const std::string& destination) {
  std::string text = keyword + (copy.parents ? " --parents" : "") +
                     (copy.chown.empty() ? "" : " --chown=" + copy.chown) +
                     (copy.chmod.empty() ? "" : " --chmod=" + copy.chmod);
  for (const Copy::Source& source : copy.sources) {
    const auto url = source.kind == SourceKind::url ? Url::parse(source.name) : std::nullopt;
    text += source.kind == SourceKind::text ? " <<" : " ";
    text += url ? url->text_without_userinfo() : source.name;
  }
  return text + " " + destination;
}

}  // namespace

void GlobalScope::declare(const Instruction& instruction) {
  Expander expander(variables, escape, budget);
  for (const std::string& word : split_words(instruction.arguments, escape)) {
    if (const Declaration argument = evaluate_argument(word, *this, expander); argument.value) {
      budget.spend(argument.value->size());
      variables[argument.name] = *argument.value;
    }
  }
}

Words declared_names(const Instruction& instruction, char escape) {
  Words names = split_words(instruction.arguments, escape);
  for (std::string& name : names) {
    name.resize(cut(name, '=').before.size());
  }
  return names;
}

bool is_proxy_argument(std::string_view name) {
  return std::ranges::count(proxy_arguments, to_upper(name)) > 0;
}

Interpreter::Interpreter(images::RunConfig config, std::string author, GlobalScope& global)
    : global_(global),
      editor_(std::move(config), global.escape, global.budget),
      author_(std::move(author)) {}

void Interpreter::inherit(const Interpreter& parent) {
  global_.budget.spend_on(parent.environment());
  global_.budget.spend_on(parent.arguments_);
  editor_.inherit_variables(parent.editor_);
  arguments_ = parent.arguments_;
  declared_ = parent.declared_;
}

Step Interpreter::interpret(const Instruction& instruction, const StageFinder& find_stage) {
  const std::string& keyword = instruction.keyword;
  Step step{.instruction = summarize(instruction)};
  if (keyword == "RUN") {
    plan_run(instruction, find_stage, step);
  } else if (keyword == "COPY" || keyword == "ADD") {
    plan_copy(instruction, find_stage, step);
  } else if (keyword == "ARG") {
    step.created_by = declare(instruction);
  } else if (keyword == "MAINTAINER") {
    author_ = instruction.arguments;
    step.created_by = "MAINTAINER " + author_;
  } else {
    step.created_by = editor_.apply(instruction);
  }
  if (keyword == "WORKDIR" && editor_.absolute("") != "/") {
    global_.budget.spend(editor_.user().size());
    step.action = MakeDirectory{.path = editor_.absolute(""), .owner = editor_.user()};
  }
  return step;
}

std::string Interpreter::declare(const Instruction& instruction) {
  std::string history = "ARG";
  Expander expander = editor_.expander();
  for (const std::string& word : split_words(instruction.arguments, global_.escape)) {
    const Declaration argument = evaluate_argument(word, global_, expander);
    // The address of a proxy is the host's own business, and may hold a password.
    const bool is_proxy = is_proxy_argument(argument.name);
    history += " " + argument.name;
    if (argument.value) {
      global_.budget.spend(argument.value->size());
      editor_.set_argument(argument.name, *argument.value);
      history += is_proxy ? "" : "=" + *argument.value;
    }
    if (!is_proxy && declared_.insert(argument.name).second) {
      arguments_.push_back(argument.name);
    }
  }
  return history;
}

void Interpreter::plan_run(const Instruction& instruction, const StageFinder& find_stage,
                           Step& step) {
  refuse_privileges(instruction.flags);
  Run run{.env = environment(),
          .proxy_env = proxy_environment(),
          .user = editor_.user(),
          .working_dir = editor_.absolute(""),
          .network = parse_network(instruction.flags.value("--network"))};
  const std::optional<Words> array = try_parse_array(instruction.arguments);
  run.command = array ? *array : editor_.in_shell(shell_script(instruction, run.script));
  if (run.command.empty()) {
    fail(ErrorCode::invalid_argument, "its array is empty");
  }
  Expander expander = editor_.expander();
  for (const std::string& text : instruction.flags.values("--mount")) {
    in_context("--mount",
               [&] { run.mounts.push_back(parse_run_mount(text, expander, editor_, find_stage)); });
  }
  step.created_by = "RUN " + describe_arguments() + join(run.command, " ");
  global_.budget.spend_on(run.env);
  global_.budget.spend_on(run.proxy_env);
  global_.budget.spend(run.user.size() + step.created_by.size());
  step.action = std::move(run);
}

void Interpreter::plan_copy(const Instruction& instruction, const StageFinder& find_stage,
                            Step& step) {
  Expander expander = editor_.expander();
  Copy copy{.sources = parse_operands(instruction, expander)};
  if (copy.sources.size() < 2 || copy.sources.back().kind != SourceKind::path) {
    fail(ErrorCode::invalid_argument, "expected one or more sources, and then a path to copy to");
  }
  const std::string written = std::move(copy.sources.back().name);
  copy.sources.pop_back();
  copy.destination = editor_.absolute(written);
  const std::string_view last = std::string_view(written).substr(written.rfind('/') + 1);
  if (copy.destination != "/" && (last.empty() || last == "." || last == "..")) {
    copy.destination += '/';
  }
  read_copy_flags(instruction, expander, copy);
  if (const std::string from = instruction.flags.value("--from"); !from.empty()) {
    copy.from = in_context("--from", [&] { return find_stage(from); });
  }
  step.created_by = describe_copy(instruction.keyword, copy, written);
  step.action = std::move(copy);
}

Words Interpreter::environment() const {
  Words entries;
  for (const auto& [name, value] : editor_.variables()) {
    entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

Words Interpreter::proxy_environment() const {
  Words entries;
  // Programs differ in which case they read, so either spelling sets both.
  const auto add = [&](const std::string& name, const std::string& other) {
    auto given = global_.build_args.find(name);
    if (given == global_.build_args.end()) {
      given = global_.build_args.find(other);
    }
    if (given != global_.build_args.end() && !editor_.variables().contains(name)) {
      entries.push_back(fmt::format("{}={}", name, given->second));
    }
  };
  for (const std::string_view name : proxy_arguments) {
    add(std::string(name), to_lower(name));
    add(to_lower(name), std::string(name));
  }
  return entries;
}

/// Returns Docker's "|2 A=1 B=2 ", or an empty string.
std::string Interpreter::describe_arguments() const {
  std::string text = arguments_.empty() ? "" : fmt::format("|{} ", arguments_.size());
  for (const std::string& name : arguments_) {
    const auto found = editor_.variables().find(name);
    text += fmt::format("{}={} ", name, found != editor_.variables().end() ? found->second : "");
  }
  return text;
}

}  // namespace hutch::dockerfile
