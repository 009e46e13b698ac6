#pragma once

#include <deque>
#include <list>

#include "hutch/kernel.hpp"

namespace hutch::interpreter {

/// A cell's outputs, in bounded memory. Of printed text it keeps the start and the end. Of values
/// it keeps the last, since the cell's result or traceback is among those.
class KeptOutputs {
 public:
  static constexpr std::size_t most_values = 1000;
  static constexpr std::size_t most_value_bytes = 64 << 20;
  /// Of each end of the printed text. A run lasts until other output comes between.
  static constexpr std::size_t most_runs = 10'000;

  explicit KeptOutputs(std::size_t text_limit) : text_limit_(text_limit) {}

  void add(CellOutput output);
  /// Sets the result's outputs, and adds to its counts of what is left out.
  void move_to(CellResult& result) &&;

 private:
  using Place = std::list<CellOutput>::iterator;
  /// Some of the outputs, oldest first.
  struct Part {
    std::deque<Place> places;
    std::size_t bytes = 0;
  };

  void add_printed(CellOutput::Kind kind, std::string_view text);
  void add_value(CellOutput value);
  void extend(Part& part, CellOutput::Kind kind, std::string_view text);
  void trim_tail();

  std::size_t text_limit_;
  std::list<CellOutput> outputs_;
  Part head_;
  /// Stands between the head and the tail, once the head is full.
  std::optional<Place> gap_;
  Part tail_;
  Part values_;
  std::uint64_t omitted_printed_ = 0;
  std::uint64_t omitted_of_values_ = 0;
  std::uint64_t omitted_values_ = 0;
};

}  // namespace hutch::interpreter
