#pragma once

#include <pybind11/pybind11.h>

#include <functional>
#include <string_view>
#include <type_traits>

#include "python/native/records.hpp"

// How Python calls the library: without the GIL, open to Ctrl-C, and with errors as exceptions.
namespace hutch::python {

namespace py = pybind11;

constexpr const char* name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::failed:
      break;
    case ErrorCode::invalid_argument:
      return "invalid_argument";
    case ErrorCode::not_found:
      return "not_found";
    case ErrorCode::conflict:
      return "conflict";
    case ErrorCode::unsupported:
      return "unsupported";
    case ErrorCode::not_running:
      return "not_running";
    case ErrorCode::timed_out:
      return "timed_out";
    case ErrorCode::command_not_found:
      return "command_not_found";
    case ErrorCode::command_not_executable:
      return "command_not_executable";
  }
  return "failed";
}

[[noreturn]] inline void raise(const Error& error) {
  const py::object exception =
      py::module_::import("hutch._errors")
          .attr("make_error")(name_of(error.code()), py::bytes(error.message()));
  PyErr_SetObject(py::type::of(exception).ptr(), exception.ptr());
  throw py::error_already_set();
}

/// Not RAII: an interpreter that is exiting ends a daemon thread when it asks for the GIL, and
/// that aborts the program if it happens in a destructor.
template <class Work>
auto without_gil(Work work) {
  PyThreadState* thread = PyEval_SaveThread();
  auto result = work();
  PyEval_RestoreThread(thread);
  return result;
}

/// Runs Python code from inside `call`. If that code raises, this returns true, and `call` raises
/// the same exception later.
template <class Work>
bool raises(Work work) {
  const PyGILState_STATE state = PyGILState_Ensure();
  if (PyErr_Occurred() == nullptr) {
    try {
      work();
    } catch (py::error_already_set& exception) {
      exception.restore();
    }
  }
  const bool raised = PyErr_Occurred() != nullptr;
  PyGILState_Release(state);
  return raised;
}

/// For `call` to call. An exception in `callback` ends the work.
template <class... Arguments>
std::function<void(Arguments...)> to_callback(py::handle callback) {
  if (callback.is_none()) {
    return {};
  }
  return [callback](Arguments... arguments) {
    if (raises([&] { callback(arguments...); })) {
      throw Error(ErrorCode::failed, "the callback raised an exception");
    }
  };
}

/// Whether Ctrl-C, or the cancelling of a task, has raised an exception that ends the call.
inline bool is_interrupted() {
  return raises([] {
    if (PyErr_CheckSignals() == 0) {
      py::module_::import("hutch._steps").attr("raise_if_cancelled")();
    }
  });
}

/// `work` returns a Result. It must not throw, or touch Python's objects.
template <class Work>
auto call(Work work) {
  const InterruptScope interruptible(is_interrupted);
  auto result = without_gil(work);
  if (PyErr_Occurred() != nullptr) {
    throw py::error_already_set();
  }
  if (!result) {
    raise(result.error());
  }
  if constexpr (!std::is_same_v<decltype(result), Result<void>>) {
    return *std::move(result);
  }
}

/// Binds a method whose arguments need no more than pybind11's conversions.
template <class Class, class Value, class... Arguments>
auto method(Result<Value> (Class::*member)(Arguments...) const) {
  return [member](const Class& self, Arguments... arguments) {
    return call([&] { return (self.*member)(arguments...); });
  };
}

}  // namespace hutch::python
