// Writes hutch(1), a page for each verb and hutch-oci(1) into a directory, from what the verbs
// declare.
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/oci/verbs.hpp"

namespace hutch::cli {
namespace {

constexpr std::string_view overview = R"(.SH DESCRIPTION
Hutch runs commands in Linux sandboxes that it starts from OCI images.
Its flags keep Docker's spelling and meaning.
An \fIID\fR is a sandbox's name, or else its container id or a unique prefix of that.
)";

constexpr std::string_view reference = R"(.SH ENVIRONMENT
.TP
.B HUTCH_ROOT
The store, unless \fB\-\-root\fR names one.
The default is \fI/var/lib/hutch\fR for root, and otherwise \fI$XDG_DATA_HOME/hutch\fR.
.SH EXIT STATUS
That of the sandbox's command, or 128 plus the signal that ended it, or else:
.TP
.B 124
It reached its timeout.
.TP
.B 125
Hutch itself failed.
.TP
.B 126
It cannot be executed.
.TP
.B 127
It was not found.
)";

std::string escape(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    if (letter == '\\') {
      escaped += "\\e";
    } else if (letter == '-') {
      escaped += "\\-";
    } else if (letter == '\'') {
      escaped += "\\(aq";
    } else {
      escaped += letter == '\n' ? "\n.br\n\\&" : std::string(1, letter);
    }
  }
  return escaped;
}

std::string head(const std::string& page, std::string_view summary, std::string_view command,
                 std::string_view operands) {
  return fmt::format(".TH {0} 1 \"\" \"Hutch " HUTCH_VERSION
                     "\"\n.nh\n.ad l\n.SH NAME\n{0} \\- {1}\n"
                     ".SH SYNOPSIS\n\\fB{2}\\fR [OPTIONS] {3}\n",
                     page, escape(summary), command, escape(operands));
}

std::string options(const Synopsis& synopsis) {
  std::string text;
  for (const Synopsis::Option& option : synopsis.options) {
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", escape(join(option.names, ", ")),
                        escape(option.value_name), escape(option.help));
  }
  return text;
}

std::string describe_subcommands(const Verb& verb) {
  std::string text = ".SH COMMANDS\n";
  for (const Verb& subcommand : verb.subcommands()) {
    const Synopsis synopsis = CommandLine::describe(subcommand.run);
    text += fmt::format(".SS hutch {} {} [OPTIONS] {}\n{}\n{}", verb.name, subcommand.name,
                        escape(synopsis.operands), escape(subcommand.summary), options(synopsis));
    text += synopsis.footer.empty() ? "" : fmt::format(".PP\n{}\n", escape(synopsis.footer));
  }
  return text;
}

std::string verb_page(const Verb& verb) {
  const auto page = [&](std::string_view operands, const std::string& body) {
    return head(fmt::format("hutch-{}", verb.name), verb.summary,
                fmt::format("hutch {}", verb.name), operands) +
           body + ".SH SEE ALSO\n.BR hutch (1)\n";
  };
  if (verb.subcommands != nullptr) {
    return page("COMMAND [ARG...]", describe_subcommands(verb));
  }
  const Synopsis synopsis = CommandLine::describe(verb.run);
  const std::string notes =
      synopsis.footer.empty() ? "" : fmt::format(".SH NOTES\n{}\n", escape(synopsis.footer));
  return page(synopsis.operands, ".SH OPTIONS\n" + options(synopsis) + notes);
}

std::string main_page() {
  std::string text = head("hutch", program_summary, "hutch", "COMMAND [ARG...]");
  text += overview;
  text += ".SH COMMANDS\n";
  for (const Area& area : areas()) {
    text += fmt::format(".SS {}\n", area.title);
    for (const Verb& verb : area.verbs) {
      text += fmt::format(".TP\n.BR hutch\\-{} (1)\n{}\n", verb.name, escape(verb.summary));
    }
  }
  return text + ".SH OPTIONS\n" + options(CommandLine::describe_global_options()) +
         std::string(reference);
}

std::string options(std::span<const oci::Flag> flags) {
  Synopsis synopsis;
  for (const oci::Flag& flag : flags) {
    std::vector names = {fmt::format("--{}", flag.name)};
    if (flag.letter != 0) {
      names.insert(names.begin(), std::string{'-', flag.letter});
    }
    synopsis.options.push_back({names, std::string(flag.value), std::string(flag.help)});
  }
  return options(synopsis);
}

std::string oci_page() {
  std::string text = head("hutch-oci", oci::program_summary, "hutch-oci", "COMMAND [ARG...]");
  text += ".SH OPTIONS\n" + options(oci::global_flags()) + ".SH COMMANDS\n";
  for (const oci::Verb& verb : oci::verbs()) {
    text += fmt::format(".SS hutch-oci {} {}\n{}\n{}", verb.name, escape(verb.operands),
                        escape(verb.summary), options(verb.flags));
  }
  return text + ".SH SEE ALSO\n.BR hutch (1)\n";
}

void write_pages(const std::filesystem::path& directory) {
  const auto write = [&](const std::string& name, const std::string& text) {
    if (!(std::ofstream(directory / name) << text << std::flush)) {
      fail_errno("write {}", quote(name));
    }
  };
  for (const Verb& verb : verbs_of(areas())) {
    write(fmt::format("hutch-{}.1", verb.name), verb_page(verb));
  }
  write("hutch.1", main_page());
  write("hutch-oci.1", oci_page());
}

}  // namespace
}  // namespace hutch::cli

int main(int argc, char** argv) {
  try {
    hutch::cli::write_pages(argc > 1 ? argv[1] : ".");
    return 0;
  } catch (const std::exception&) {
    return hutch::cli::report(hutch::current_error());
  }
}
