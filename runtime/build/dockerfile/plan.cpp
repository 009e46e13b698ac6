#include "runtime/build/dockerfile/plan.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "images/format/config.hpp"
#include "images/limits.hpp"
#include "images/reference.hpp"
#include "runtime/build/dockerfile/interpreter.hpp"
#include "runtime/build/dockerfile/limits.hpp"
#include "runtime/build/dockerfile/syntax.hpp"

namespace hutch::dockerfile {
namespace {

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;
constexpr const char* epoch_argument = "SOURCE_DATE_EPOCH";

/// A stage of the file, or an image that `--from` names. Until the plan is complete, a
/// `StageIndex` is a place among these.
struct Draft {
  Stage stage;
  /// Those after its FROM.
  std::span<const Instruction> instructions{};
  /// It is set once the target is known to need the stage.
  std::optional<Interpreter> interpreter{};
  /// Of the text that its steps, and those of its parents, add to the history.
  std::size_t history_size = 0;
};

std::string parse_stage_name(std::string_view written) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
  std::string name = to_lower(written);
  if (name.front() < 'a' || name.find_first_not_of(letters) != std::string::npos) {
    fail(ErrorCode::invalid_argument,
         "{} cannot name a stage: start with a letter, and use letters, digits, '-', '_' and '.'",
         quote(written));
  }
  return name;
}

void add_platform_arguments(std::string_view prefix, const images::Platform& platform,
                            Variables& variables) {
  const auto set = [&](std::string_view name, const std::string& value) {
    variables[fmt::format("{}{}", prefix, name)] = value;
  };
  set("PLATFORM", platform.text());
  set("OS", platform.os);
  set("OSVERSION", "");
  set("ARCH", platform.architecture);
  set("VARIANT", platform.variant);
}

/// Each stage gets its own copy of its base's config.
void spend_on_config(const images::RunConfig& config, Budget& budget) {
  for (const Words* list : {&config.env, &config.entrypoint, &config.cmd, &config.shell,
                            &config.volumes, &config.exposed_ports, &config.on_build}) {
    budget.spend_on(*list);
  }
  for (const auto& [name, value] : config.labels) {
    budget.spend(Budget::entry_size + name.size() + value.size());
  }
  if (config.healthcheck) {
    budget.spend_on(config.healthcheck->test);
  }
  budget.spend(config.user.size() + config.working_dir.size() + config.stop_signal.size());
}

/// An image's config may hold what no process can be given.
void check_process_settings(const images::RunConfig& config) {
  std::ranges::for_each(config.env, check_text);
  std::ranges::for_each(config.shell, check_text);
  check_text(config.user);
  check_text(config.working_dir);
}

class Planner {
 public:
  Planner(Document document, std::string_view file, const Arguments& arguments,
          const ConfigReader& read_config)
      : document_(std::move(document)),
        file_(file),
        arguments_(arguments),
        read_config_(read_config),
        global_{.build_args = arguments.build_args, .escape = document_.escape},
        platform_(arguments.platform.empty() ? arguments.host
                                             : images::Platform::parse(arguments.platform)) {}

  Plan plan() {
    predefine_arguments();
    read_outline();
    const std::optional<std::int64_t> epoch = read_epoch();
    const StageIndex target = find_target();
    for (wanted_ = {target}; !wanted_.empty(); wanted_.pop_front()) {
      interpret_with_parents(wanted_.front());
    }
    for (const auto& [name, value] : arguments_.labels) {
      check_text(name + value);
      set_label(drafts_[target].stage.config, name, value);
    }
    warn_of_unused_arguments();
    return {.stages = take_needed_stages(), .epoch = epoch, .warnings = document_.warnings};
  }

 private:
  void predefine_arguments() {
    for (const auto& given : arguments_.build_args) {
      in_context("the build argument " + quote(given.first),
                 [&] { check_text(given.first + "=" + given.second); });
    }
    add_platform_arguments("BUILD", arguments_.host, global_.variables);
    add_platform_arguments("TARGET", platform_, global_.variables);
    global_.variables["TARGETSTAGE"] = target_stage_argument();
    for (auto& [name, value] : global_.variables) {
      if (const auto given = global_.build_args.find(name); given != global_.build_args.end()) {
        value = given->second;
      }
    }
  }

  [[nodiscard]] std::string target_stage_argument() const {
    std::string name = arguments_.target;
    check_text(name);
    const auto last = std::find_if(document_.instructions.rbegin(), document_.instructions.rend(),
                                   [](const Instruction& one) { return one.keyword == "FROM"; });
    if (name.empty() && last != document_.instructions.rend()) {
      const Words words = split_words(last->arguments, global_.escape);
      name = words.size() == 3 ? to_lower(words.back()) : "";
    }
    return name.empty() ? "default" : name;
  }

  /// Applies the global arguments, and finds the stages.
  void read_outline() {
    for (const Instruction& instruction : document_.instructions) {
      note_declarations(instruction);
      const std::string location = locate(file_, instruction.line);
      in_context(location + ": " + instruction.keyword, [&] {
        if (instruction.keyword == "FROM") {
          add_stage(instruction, location);
        } else if (!drafts_.empty()) {
          std::span<const Instruction>& own = drafts_.back().instructions;
          own = {&instruction - own.size(), own.size() + 1};
        } else if (instruction.keyword == "ARG") {
          global_.declare(instruction);
        } else {
          fail(ErrorCode::invalid_argument, "only ARG can come before the first FROM");
        }
      });
    }
    if (drafts_.empty()) {
      fail(ErrorCode::invalid_argument, "{}: it has no FROM instruction", printable(file_));
    }
    stages_in_file_ = drafts_.size();
  }

  void add_stage(const Instruction& from, const std::string& location) {
    const Words words = split_words(from.arguments, global_.escape);
    const bool has_name = words.size() == 3 && to_upper(words[1]) == "AS";
    if (words.size() != 1 && !has_name) {
      fail(ErrorCode::invalid_argument, "expected IMAGE, or IMAGE AS NAME");
    }
    Expander expander(global_.variables, global_.escape, global_.budget);
    const std::string base = expander.word(words.front());
    const std::string platform = expander.word(from.flags.value("--platform"));
    if (base.empty() || (platform.empty() && from.flags.has("--platform"))) {
      fail(ErrorCode::invalid_argument,
           "its {} is empty; FROM sees only the ARGs before the first FROM",
           base.empty() ? "image" : "platform");
    }
    Stage stage{
        .name = has_name ? parse_stage_name(words.back()) : fmt::format("stage-{}", drafts_.size()),
        .location = location,
        .instruction = "FROM " + printable(base),
        .platform = platform.empty() ? platform_ : images::Platform::parse(platform)};
    if (const auto named = names_.find(to_lower(base)); named != names_.end()) {
      stage.parent = named->second.back();
    } else if (base != "scratch") {
      stage.image = {base, platform.empty() ? arguments_.platform : platform};
    }
    if (has_name) {
      names_[stage.name].push_back(drafts_.size());
    }
    add_draft(std::move(stage));
  }

  void add_draft(Stage stage) {
    if (drafts_.size() == limits::stages) {
      fail(ErrorCode::invalid_argument, "there are more stages than the limit of {}",
           limits::stages);
    }
    drafts_.push_back({std::move(stage)});
  }

  [[nodiscard]] std::optional<std::int64_t> read_epoch() const {
    std::string text;
    if (const auto given = global_.build_args.find(epoch_argument);
        given != global_.build_args.end()) {
      text = given->second;
    } else if (global_.variables.contains(epoch_argument)) {
      text = global_.variables.at(epoch_argument);
    }
    const std::optional<std::int64_t> seconds = parse_integer<std::int64_t>(text);
    if (!text.empty() &&
        (!seconds || *seconds < 0 || *seconds > INT64_MAX / nanoseconds_per_second)) {
      fail(ErrorCode::invalid_argument, "{}: {} must be a number of seconds since 1970",
           printable(file_), epoch_argument);
    }
    return seconds;
  }

  [[nodiscard]] StageIndex find_target() const {
    if (arguments_.target.empty()) {
      return stages_in_file_ - 1;
    }
    const auto named = names_.find(to_lower(arguments_.target));
    if (named == names_.end()) {
      Words known;
      for (const auto& entry : names_) {
        known.push_back(entry.first);
      }
      fail(ErrorCode::not_found, "{}: it has no stage named {}{}{}", printable(file_),
           quote(arguments_.target), known.empty() ? "" : ", only ", join(known, ", "));
    }
    return named->second.back();
  }

  /// A stage can read only those before it, so there are no cycles.
  StageIndex find_source(const std::string& name, StageIndex reader, const std::string& location) {
    if (name.find('$') != std::string::npos) {
      fail(ErrorCode::unsupported,
           "it cannot hold a variable; add a stage, as in 'FROM $IMAGE AS name', and name that");
    }
    std::optional<StageIndex> index = parse_integer<StageIndex>(name);
    if (const auto named = names_.find(to_lower(name)); named != names_.end()) {
      const auto later = std::ranges::lower_bound(named->second, reader);
      index = later == named->second.begin() ? *later : *std::prev(later);
    }
    if (index && *index >= reader) {
      fail(ErrorCode::invalid_argument, "the stage {} must come before this one", quote(name));
    }
    return wanted_.emplace_back(index ? *index : find_image(name, location));
  }

  StageIndex find_image(const std::string& name, const std::string& location) {
    const auto [known, is_new] = images_.emplace(name, drafts_.size());
    if (is_new) {
      Stage stage{.name = printable(name),
                  .location = location,
                  .instruction = "FROM " + printable(name),
                  .platform = platform_};
      if (name != "scratch") {
        stage.image = {name, arguments_.platform};
      }
      add_draft(std::move(stage));
    }
    return known->second;
  }

  void interpret_with_parents(StageIndex index) {
    std::vector<StageIndex> chain;
    for (std::optional next = index; next && !drafts_[*next].interpreter;
         next = drafts_[*next].stage.parent) {
      chain.push_back(*next);
    }
    std::for_each(chain.rbegin(), chain.rend(), [&](StageIndex one) { interpret_stage(one); });
  }

  images::BaseConfig base_of(const Stage& stage) {
    if (stage.parent) {
      const Stage& parent = drafts_[*stage.parent].stage;
      return {parent.platform, parent.config, parent.author};
    }
    if (!stage.image) {
      return {stage.platform, {.working_dir = "/"}, ""};
    }
    const std::pair key(stage.image->name, stage.image->platform);
    if (!bases_.contains(key)) {
      images::Reference::parse(stage.image->name);
      bases_[key] = images::parse_base_config(read_config_(*stage.image));
      in_context("the image's config", [&] { check_process_settings(bases_[key].config); });
    }
    return bases_[key];
  }

  /// Gives the stage an interpreter, and returns the triggers of its base.
  Words start_stage(Draft& draft) {
    images::BaseConfig base = base_of(draft.stage);
    spend_on_config(base.config, global_.budget);
    global_.budget.spend(base.author.size());
    if (!base.platform.architecture.empty()) {
      draft.stage.platform = base.platform;
    }
    if (std::ranges::none_of(base.config.env,
                             [](const std::string& entry) { return entry.starts_with("PATH="); })) {
      base.config.env.emplace_back(images::default_path_entry);
    }
    Words triggers = std::exchange(base.config.on_build, {});
    Interpreter& interpreter =
        draft.interpreter.emplace(std::move(base.config), std::move(base.author), global_);
    if (draft.stage.parent) {
      const Draft& parent = drafts_[*draft.stage.parent];
      interpreter.inherit(parent.interpreter.value());
      draft.history_size = parent.history_size;
    }
    return triggers;
  }

  void interpret_stage(StageIndex index) {
    Draft& draft = drafts_[index];
    const std::string& start = draft.stage.location;
    const Words triggers = in_context(start, [&] { return start_stage(draft); });
    // An image that is only read runs no triggers.
    if (index < stages_in_file_) {
      in_context(start + ": its base's ONBUILD", [&] { run_triggers(index, triggers); });
    }
    for (const Instruction& instruction : draft.instructions) {
      const std::string location = locate(file_, instruction.line);
      in_context(location, [&] { add_step(index, instruction, location); });
    }
    draft.stage.config = draft.interpreter.value().config();
    draft.stage.author = draft.interpreter.value().author();
  }

  void run_triggers(StageIndex index, const Words& triggers) {
    if (triggers.size() > limits::triggers) {
      fail(ErrorCode::invalid_argument, "there are more triggers than the limit of {}",
           limits::triggers);
    }
    for (const std::string& trigger : triggers) {
      const Instruction instruction = parse_instruction(trigger);
      require_trigger(instruction.keyword);
      note_declarations(instruction);
      add_step(index, instruction, drafts_[index].stage.location).instruction.insert(0, "ONBUILD ");
    }
  }

  Step& add_step(StageIndex index, const Instruction& instruction, const std::string& location) {
    if (++steps_ > limits::instructions) {
      fail(ErrorCode::invalid_argument,
           "with the triggers, there are more steps than the limit of {}", limits::instructions);
    }
    Draft& draft = drafts_[index];
    Step& step = draft.stage.steps.emplace_back(in_context(instruction.keyword, [&] {
      return draft.interpreter.value().interpret(
          instruction, [&](const std::string& name) { return find_source(name, index, location); });
    }));
    step.location = location;
    draft.history_size += step.created_by.size();
    if (draft.history_size > images::limits::config_size) {
      fail(ErrorCode::invalid_argument, "the image's history is larger than the limit of {}",
           format_size(images::limits::config_size));
    }
    return step;
  }

  void note_declarations(const Instruction& instruction) {
    if (instruction.keyword == "ARG") {
      const Words names = declared_names(instruction, global_.escape);
      declared_.insert(names.begin(), names.end());
    }
  }

  void warn_of_unused_arguments() {
    for (const auto& [name, value] : arguments_.build_args) {
      if (!declared_.contains(name) && !global_.variables.contains(name) &&
          !is_proxy_argument(name) && name != epoch_argument) {
        document_.warnings.push_back(
            fmt::format("no ARG declares the build argument {}", quote(name)));
      }
    }
  }

  std::vector<Stage> take_needed_stages() {
    std::vector<Stage> stages;
    std::vector<StageIndex> places(drafts_.size());
    // The images need nothing, so they go first. The stages of the file keep their order.
    for (std::size_t turn = 0; turn < drafts_.size(); ++turn) {
      const StageIndex index = (stages_in_file_ + turn) % drafts_.size();
      if (!drafts_[index].interpreter) {
        continue;
      }
      places[index] = stages.size();
      Stage& stage = stages.emplace_back(std::move(drafts_[index].stage));
      const auto renumber = [&](StageIndex& needed) { needed = places[needed]; };
      if (stage.parent) {
        renumber(*stage.parent);
      }
      for (Step& step : stage.steps) {
        for_each_stage_read(step, renumber);
      }
    }
    return stages;
  }

  Document document_;
  std::string_view file_;
  const Arguments& arguments_;
  const ConfigReader& read_config_;
  GlobalScope global_;
  images::Platform platform_;

  /// The stages of the file come first. A reference to one stays valid as images are added.
  std::deque<Draft> drafts_;
  std::size_t stages_in_file_ = 0;
  /// As in Docker, several stages may have the same name.
  std::map<std::string, std::vector<StageIndex>> names_;
  std::map<std::string, StageIndex> images_;
  /// By name and platform.
  std::map<std::pair<std::string, std::string>, images::BaseConfig> bases_;
  std::deque<StageIndex> wanted_;
  std::set<std::string> declared_;
  std::size_t steps_ = 0;
};

}  // namespace

Plan make_plan(std::string_view bytes, std::string_view file, const Arguments& arguments,
               const ConfigReader& read_config) {
  return Planner(parse_dockerfile(bytes, file), file, arguments, read_config).plan();
}

std::string image_config(std::string_view base, const Stage& stage,
                         std::span<const StepResult> results, std::optional<std::int64_t> epoch) {
  // A step that ran nothing has no time of its own, and takes that of the one before it. As in
  // Docker, those at the start take the time of the first that has one.
  const auto first =
      std::ranges::find_if(results, [](const StepResult& result) { return result.created != 0; });
  images::BuiltImage image{.config = stage.config, .author = stage.author};
  if (epoch || first != results.end()) {
    image.created = epoch ? *epoch * nanoseconds_per_second : first->created;
  }
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (!epoch && results[index].created != 0) {
      image.created = results[index].created;
    }
    if (const Step& step = stage.steps.at(index); !step.created_by.empty()) {
      image.history.push_back({step.created_by, results[index].diff_id, image.created});
    }
  }
  return images::built_config(base.empty() ? images::empty_config(stage.platform) : base, image);
}

}  // namespace hutch::dockerfile
