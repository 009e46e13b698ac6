#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "runtime/cli/flags.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/cli/stores.hpp"
#include "runtime/cli/verbs.hpp"

namespace hutch::cli {
namespace {

int file_ls(CommandLine& line) {
  Listing listing(line);
  line.footer("PATH is by default the sandbox's working directory, where a relative one starts.");
  const Words operands = line.parse("ID [PATH]", 1, 2);
  const std::string path = operands.size() > 1 ? operands[1] : ".";
  listing.show_files(unwrap(find_sandbox(line, operands[0]).list_files(path)));
  return 0;
}

int file_stat(CommandLine& line) {
  line.footer("It prints JSON. The status is 1 if nothing is there.");
  const Words operands = line.parse("ID PATH", 2, 2);
  const auto file = unwrap(find_sandbox(line, operands[0]).stat(operands[1]));
  print_json(file ? describe(*file) : Json());
  return file ? 0 : 1;
}

int file_cat(CommandLine& line) {
  std::uint64_t offset = 0;
  std::uint64_t left = UINT64_MAX;
  declare_size(line, "--offset", offset, "Skip this many bytes");
  declare_size(line, "--length", left, "Show at most this many bytes");
  const Words operands = line.parse("ID PATH", 2, 2);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  constexpr std::uint64_t largest_piece = 16 << 20;
  std::string piece;
  do {
    piece = unwrap(sandbox.read_file_range(operands[1], offset, std::min(left, largest_piece)));
    print(piece);
    offset += piece.size();
    left -= piece.size();
  } while (piece.size() == largest_piece);
  return 0;
}

int file_mkdir(CommandLine& line) {
  const Words operands = line.parse("ID PATH...", 2, CommandLine::any_number);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  return for_each_operand(std::span(operands).subspan(1),
                          [&](const std::string& path) { unwrap(sandbox.make_directory(path)); });
}

int file_mv(CommandLine& line) {
  line.footer("A DESTINATION that ends in a slash is the directory to move into.");
  const Words operands = line.parse("ID SOURCE DESTINATION", 3, 3);
  unwrap(find_sandbox(line, operands[0]).move_file(operands[1], operands[2]));
  return 0;
}

int file_rm(CommandLine& line) {
  bool recursive = false;
  line.flag("-r,--recursive", recursive, "Delete directories with all that is in them");
  const Words operands = line.parse("ID PATH...", 2, CommandLine::any_number);
  const Sandbox sandbox = find_sandbox(line, operands[0]);
  return for_each_operand(std::span(operands).subspan(1), [&](const std::string& path) {
    unwrap(sandbox.remove_file(path, recursive));
  });
}

int file_watch(CommandLine& line) {
  bool recursive = false;
  bool json = false;
  line.flag("-r,--recursive", recursive, "Also watch the directories below it");
  line.flag("--json", json, "Print a line of JSON for each change");
  line.footer("It ends when the sandbox stops, or the directory has gone.");
  const Words operands = line.parse("ID PATH", 2, 2);
  auto changes = unwrap(find_sandbox(line, operands[0]).watch(operands[1], recursive));
  for (auto events = unwrap(changes.wait()); !events.empty(); events = unwrap(changes.wait())) {
    for (const FileEvent& event : events) {
      json ? print_json(describe(event), on_one_line)
           : print_line(fmt::format("{} {}", name_of(event.kind), printable(event.path)));
    }
  }
  return 0;
}

}  // namespace

std::span<const Verb> file_verbs() {
  static constexpr std::array verbs = {
      Verb{"ls", "List a directory", file_ls},
      Verb{"stat", "Describe a file", file_stat},
      Verb{"cat", "Show a file, or a part of it", file_cat},
      Verb{"mkdir", "Make directories, with their parents", file_mkdir},
      Verb{"mv", "Move or rename a file or tree", file_mv},
      Verb{"rm", "Delete files", file_rm},
      Verb{"watch", "Show changes to files as they happen", file_watch}};
  return verbs;
}

}  // namespace hutch::cli
