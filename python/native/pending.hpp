#pragma once

#include <pybind11/pybind11.h>

#include <functional>
#include <memory>
#include <utility>

#include "hutch/pending.hpp"
#include "python/native/calls.hpp"

namespace hutch::python {

/// A `Pending` of any type, so that Python needs only one class for them all.
class AnyPending {
 public:
  template <class T, class Convert>
  AnyPending(Pending<T> pending, Convert convert)
      : descriptor_(pending.descriptor()),
        work_(std::make_shared<Pending<T>>(std::move(pending))),
        poll_([convert](void* work) -> py::object {
          std::optional<T> result = call([&] { return static_cast<Pending<T>*>(work)->poll(); });
          if (!result) {
            return py::none();
          }
          return convert(*std::move(result));
        }) {}

  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// Returns None while there is no result.
  [[nodiscard]] py::object poll() const {
    // Another thread may close it while this one is without the GIL.
    const std::shared_ptr<void> work = work_;
    if (!work) {
      throw py::value_error("it has been closed");
    }
    return poll_(work.get());
  }

  void close() {
    std::shared_ptr<void> work = std::move(work_);
    // Abandoning the work may wait for the sandbox.
    without_gil([&] {
      work.reset();
      return true;
    });
  }

 private:
  int descriptor_;
  std::shared_ptr<void> work_;
  std::function<py::object(void*)> poll_;
};

/// `convert` makes a Python object, other than None, of each result.
template <class T, class Convert>
AnyPending to_python(Pending<T> pending, Convert convert) {
  return {std::move(pending), convert};
}

template <class T>
AnyPending to_python(Pending<T> pending) {
  return {std::move(pending), [](T result) { return py::cast(std::move(result)); }};
}

inline void bind_pending(py::module_& module) {
  py::class_<AnyPending>(module, "Pending")
      .def_property_readonly("descriptor", &AnyPending::descriptor)
      .def("poll", &AnyPending::poll)
      .def("close", &AnyPending::close);
}

}  // namespace hutch::python
