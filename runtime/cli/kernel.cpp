#include <algorithm>
#include <array>

#include "base/base64.hpp"
#include "base/io.hpp"
#include "base/text.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

constexpr std::size_t longest_cell = 16 << 20;

std::string as_json_text(const std::string& text) {
  return is_utf8(text) ? text : printable(text);
}

void print_output_as_json(const CellOutput& output) {
  Json data = Json::object();
  for (const auto& [media_type, bytes] : output.data) {
    data[media_type] = to_base64(bytes);
  }
  print_json({{"kind", name_of(output.kind)},
              {"text", as_json_text(output.text)},
              {"data", std::move(data)},
              {"error_name", as_json_text(output.error_name)},
              {"error_value", as_json_text(output.error_value)}},
             on_one_line);
}

void print_output_as_text(const CellOutput& output) {
  using Kind = CellOutput::Kind;
  const bool is_error = output.kind == Kind::err || output.kind == Kind::error;
  write_all(is_error ? standard_error : standard_output,
            output.text + (output.is_printed() ? "" : "\n"));
}

void note_outcome(const CellResult& result) {
  if (result.restarted) {
    note("the last kernel had ended, so the code ran without its variables");
  }
  if (result.status == CellResult::Status::timed_out) {
    note("the code timed out");
  }
  if (!result.ending.empty()) {
    note("the kernel is gone: " + result.ending);
  }
}

int exit_code_of(CellResult::Status status) {
  switch (status) {
    case CellResult::Status::ok:
      return 0;
    case CellResult::Status::interrupted:
      return 128 + SIGINT;
    case CellResult::Status::timed_out:
      return 124;
    case CellResult::Status::died:
      return 128 + SIGKILL;
    case CellResult::Status::error:
      break;
  }
  return 1;
}

int kernel_run(CommandLine& line) {
  KernelOptions wanted;
  CellOptions options;
  bool json = false;
  line.option("--language", "LANGUAGE", wanted.language,
              "A language, or the name of a Jupyter kernel (default: python)");
  line.option("--name", "NAME", wanted.name, "The kernel's name (default: the language)");
  line.option("-w,--workdir", "DIR", wanted.cwd, "Where a new kernel starts");
  declare_duration(line, "--timeout", options.timeout, "Then interrupt the code");
  line.flag("--json", json, "Print each output, with its images, as a line of JSON");
  line.footer("Without CODE, it is read from stdin.");
  const Words operands = line.parse("ID [CODE]", 1, 2);

  options.on_output = json ? print_output_as_json : print_output_as_text;
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  const std::string code = operands.size() > 1 ? operands[1] : in_context("the code", [] {
    return read_all(standard_input, longest_cell);
  });
  const CellResult result = unwrap(unwrap(sandbox.kernel(wanted)).run(code, options));
  if (json) {
    print_json({{"kind", "end"},
                {"status", name_of(result.status)},
                {"restarted", result.restarted},
                {"ending", result.ending}},
               on_one_line);
  }
  note_outcome(result);
  return exit_code_of(result.status);
}

int kernel_ls(CommandLine& line) {
  Listing listing(line);
  const Words operands = line.parse("ID", 1, 1);
  listing.show(unwrap(find_sandbox(line, operands[0]).kernels()), {"NAME", "LANGUAGE"},
               [](const Kernel& one) -> Row {
                 return {one.name(), one.language()};
               });
  return 0;
}

template <Result<void> (Kernel::*action)() const>
int for_each_kernel(CommandLine& line) {
  line.footer("Without a NAME, it is the kernel \"python\".");
  Words operands = line.parse("ID [NAME...]", 1, CommandLine::any_number);
  if (operands.size() == 1) {
    operands.push_back(KernelOptions().language);
  }
  const std::vector<Kernel> kernels = unwrap(find_sandbox(line, operands[0]).kernels());
  return for_each_operand(std::span(operands).subspan(1), [&](const std::string& name) {
    const auto found = std::ranges::find(kernels, name, &Kernel::name);
    if (found == kernels.end()) {
      fail(ErrorCode::not_found, "there is no kernel {}; see 'hutch kernel ls'", quote(name));
    }
    unwrap((*found.*action)());
    print_line(name);
  });
}

}  // namespace

Json describe(const Kernel& kernel) {
  return {{"name", kernel.name()}, {"language", kernel.language()}};
}

std::span<const Verb> kernel_verbs() {
  static constexpr std::array verbs = {
      Verb{"run", "Run code in a kernel, which is started if need be", kernel_run},
      Verb{"ls", "List a sandbox's kernels", kernel_ls},
      Verb{"interrupt", "Interrupt the code that kernels run", for_each_kernel<&Kernel::interrupt>},
      Verb{"restart", "Replace kernels with new ones", for_each_kernel<&Kernel::restart>},
      Verb{"rm", "Kill kernels, with all that they started", for_each_kernel<&Kernel::remove>}};
  return verbs;
}

}  // namespace hutch::cli
