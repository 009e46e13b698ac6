#include "runtime/build/step_report.hpp"

#include <chrono>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hutch::build {

void report_step(const EventSink& sink, BuildEvent model,
                 const std::function<void(StepReport&)>& step) {
  const auto start = std::chrono::steady_clock::now();
  const auto send = [&](BuildEvent::Kind kind, std::string_view text) {
    model.kind = kind;
    model.text = text;
    sink(model);
  };
  const auto send_end = [&](BuildEvent::Kind kind, std::string_view text) {
    model.elapsed =
        std::chrono::round<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
    send(kind, text);
  };
  // A callback that has thrown must not be called again.
  bool is_sink_broken = false;
  StepReport report{[&](std::string_view line) {
    is_sink_broken = true;
    send(BuildEvent::Kind::output, line);
    is_sink_broken = false;
  }};

  send(BuildEvent::Kind::started, "");
  try {
    step(report);
  } catch (const std::exception&) {
    if (!is_sink_broken) {
      send_end(BuildEvent::Kind::failed, printable(cut(current_error().message(), '\n').before));
    }
    throw;
  }
  model.cached = report.cached;
  send_end(BuildEvent::Kind::finished, "");
}

std::string log_line_of(const BuildEvent& event) {
  const auto milliseconds = event.elapsed.count();
  const std::string time = fmt::format("{}.{:02}s", milliseconds / 1000, milliseconds % 1000 / 10);
  switch (event.kind) {
    case BuildEvent::Kind::started:
      return event.steps == 0 ? fmt::format("#{} {}", event.id, event.instruction)
                              : fmt::format("#{} [{}{}{}/{}] {}", event.id, event.stage,
                                            event.stage.empty() ? "" : " ", event.step, event.steps,
                                            event.instruction);
    case BuildEvent::Kind::finished:
      return fmt::format("#{} {} {}", event.id, event.cached ? "CACHED" : "DONE", time);
    case BuildEvent::Kind::failed:
      return fmt::format("#{} FAILED {}: {}", event.id, time, event.text);
    default:
      // The indent keeps a step's output from posing as one of the lines above.
      return fmt::format("#{}   {}", event.id, event.text);
  }
}

}  // namespace hutch::build
