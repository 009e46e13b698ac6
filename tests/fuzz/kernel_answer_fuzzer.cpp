#include "runtime/interpreter/kept_outputs.hpp"
#include "runtime/interpreter/messages.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace hutch::fuzz {
namespace {

constexpr std::size_t text_limit = 16;

CellResult read_in_pieces(std::string_view bytes, std::size_t piece) {
  interpreter::AnswerReader reader("ID");
  interpreter::KeptOutputs kept(text_limit);
  (void)accepts([&] {
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
      reader.add(bytes.substr(at, piece));
      while (std::optional<interpreter::Message> message = reader.next()) {
        if (auto* output = std::get_if<CellOutput>(&*message)) {
          kept.add(std::move(*output));
        }
      }
    }
  });
  CellResult result;
  std::move(kept).move_to(result);
  return result;
}

void check_kernel_answer(std::string_view bytes) {
  const CellResult at_once = read_in_pieces(bytes, bytes.size());
  const CellResult one_by_one = read_in_pieces(bytes, 1);
  require(at_once.outputs == one_by_one.outputs, "it does not matter how reads split the answer");
  std::size_t printed = 0;
  for (const CellOutput& output : at_once.outputs) {
    printed += output.is_printed() ? output.text.size() : 0;
  }
  constexpr std::size_t longest_note = 64;
  require(printed <= text_limit + (at_once.omitted_bytes > 0 ? longest_note : 0),
          "the printed text is bounded");
}

}  // namespace
}  // namespace hutch::fuzz

HUTCH_FUZZ(hutch::fuzz::check_kernel_answer)
