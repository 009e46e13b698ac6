#include "base/text.hpp"
#include "runtime/cli/output.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"
#include "runtime/view/process_table.hpp"

namespace hutch::cli {

int top(CommandLine& line) {
  line.footer("The options are -ef, aux or -o COLUMN,... with these columns:\n" +
              join(view::process_column_names(), ", "));
  const Words operands = line.parse_until_command("ID [PS_OPTION...]", 1);
  print_table(view::process_table(find_sandbox(line, operands[0]), std::span(operands).subspan(1)));
  return 0;
}

}  // namespace hutch::cli
