#include "runtime/build/commit.hpp"

#include "runtime/cli/image_verbs.hpp"
#include "runtime/cli/output.hpp"

namespace hutch::cli {

int commit(CommandLine& line) {
  sandbox::CommitOptions options;
  line.option("-a,--author", "TEXT", options.author, "Who made the image");
  line.option("-m,--message", "TEXT", options.comment, "What changed");
  line.option("-c,--change", "'ENV NAME=VALUE'", options.changes, "Set a variable in the image");
  line.flag("-p,--pause", options.pause, "Pause the sandbox meanwhile (default: true)");
  const std::vector<std::string> operands = line.parse("ID [NAME]", 1, 2);
  options.name = operands.size() > 1 ? operands[1] : "";

  const sandbox::Store store(line.global().root);
  const images::NamedImage image =
      sandbox::commit(store, store.find(operands[0]), options, images::Verbosity::progress);
  print_line(image.id.text());
  return 0;
}

}  // namespace hutch::cli
