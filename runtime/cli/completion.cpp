#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/verbs.hpp"

// Each script only passes the line to `hutch completion --candidates`, so none can go out of date.
namespace hutch::cli {
namespace {

constexpr std::string_view bash_script = R"sh(_hutch() {
  local words word before=
  # COMP_WORDS is split at colons, which image names hold. The x keeps an empty last word.
  # shellcheck disable=SC2162  # Backslashes are to be undone.
  read -a words <<<"${COMP_LINE:0:COMP_POINT}x"
  words[-1]=${words[-1]%x}
  if [[ $COMP_WORDBREAKS == *:* && ${words[-1]} == *:* ]]; then
    before=${words[-1]%:*}:
  fi
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    printf -v word %q "${word#"$before"}"
    COMPREPLY+=("$word")
  done < <("${1/#\~/$HOME}" completion --candidates -- "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _hutch hutch
)sh";

constexpr std::string_view zsh_script = R"sh(#compdef hutch
_hutch() {
  local -a lines
  lines=(${(f)"$(${(Q)words[1]} completion --candidates -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  lines=("${(@)${(@)${(@)lines//\\/\\\\}//:/\\:}/$'\t'/:}")
  _describe hutch lines || _files
}
if [[ $funcstack[1] == _hutch ]]; then
  _hutch
else
  compdef _hutch hutch
fi
)sh";

constexpr std::string_view fish_script = R"sh(function __hutch_candidates
    set -l words (commandline -opc)
    set -l current (commandline -ct | string unescape)
    $words[1] completion --candidates -- $words[2..] "$current" 2>/dev/null
end
complete -c hutch -f -n '__hutch_candidates | string length -q' -a '(__hutch_candidates)'
)sh";

std::string_view script_for(const std::string& shell) {
  if (shell == "bash") {
    return bash_script;
  }
  if (shell == "zsh") {
    return zsh_script;
  }
  if (shell == "fish") {
    return fish_script;
  }
  fail(ErrorCode::invalid_argument, "unknown shell {}; choose bash, zsh or fish", quote(shell));
}

}  // namespace

int completion(CommandLine& line) {
  bool candidates = false;
  line.flag("--candidates", candidates, "For the scripts: complete the last of the operands");
  line.footer("To try it in bash: source <(hutch completion bash)");
  const std::vector<std::string> words = line.parse("bash|zsh|fish", 1, CommandLine::any_number);
  if (!candidates) {
    print(script_for(join(words, " ")));
    return 0;
  }
  for (const auto& [word, description] : complete(words)) {
    print_line(description.empty() ? word : fmt::format("{}\t{}", word, description));
  }
  return 0;
}

}  // namespace hutch::cli
