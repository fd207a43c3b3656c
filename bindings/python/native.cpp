// The module tovrin._native, which tovrin/_native.pyi describes. Whatever may take long runs without the GIL.
#define PY_SSIZE_T_CLEAN
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <thread>

#include "bridge/bridge.h"

namespace nb = nanobind;
namespace bridge = tovrin::bridge;

namespace {

// While Python exits, it ends any thread that wants the GIL by unwinding its stack, which C++ frames would answer with
// an abort. So such a thread stops here for good, as it does by itself from Python 3.14 on.
template <typename Work>
[[gnu::noinline]] void stopping_at_exit(Work work) {
  struct Guard {
    bool has_returned = false;
    ~Guard() {
      while (!has_returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  work();
  guard.has_returned = true;
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    stopping_at_exit([this] { PyEval_RestoreThread(thread_); });
  }

  // Running Python's code is also what lets it raise KeyboardInterrupt.
  bridge::Progress progress(const nb::callable& callback) const {
    return [this, &callback](std::string_view what, unsigned long long done, unsigned long long total) {
      PyObject* result = nullptr;
      stopping_at_exit([&] {
        PyEval_RestoreThread(thread_);
        result = PyObject_CallFunction(callback.ptr(), "y#KK", what.data(), static_cast<Py_ssize_t>(what.size()), done,
                                       total);
      });
      const std::exception_ptr error = result == nullptr ? std::make_exception_ptr(nb::python_error()) : nullptr;
      Py_XDECREF(result);
      PyEval_SaveThread();
      if (error) std::rethrow_exception(error);
    };
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<ReleasedGil>;

std::atomic<int> forks = 0;  // that lie behind this process

// Releasing waits for the engine's threads, which a forked child does not have.
template <typename Object>
std::shared_ptr<Object> for_python(std::unique_ptr<Object> object) {
  return {object.release(), [made_after = forks.load()](Object* owned) {
            const ReleasedGil released;
            if (forks == made_after) delete owned;
          }};
}

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(std::string_view text) { return nb::bytes(text.data(), text.size()); }

void raise_our_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const tovrin::Error& error) {
    const nb::object raised = nb::module_::import_("tovrin._errors")
                                  .attr("from_status")(static_cast<int>(error.status), bytes_of(error.what()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

std::shared_ptr<bridge::Model> open_model(const nb::bytes& name, const std::string& options,
                                          const nb::callable& progress) {
  const std::string path = text_of(name);
  const ReleasedGil released;
  return for_python(std::make_unique<bridge::Model>(path, options, released.progress(progress)));
}

std::shared_ptr<bridge::Reply> start_reply(const bridge::Model& model, const std::string& request, bool is_chat) {
  return for_python(model.start(request, is_chat));
}

std::vector<int32_t> tokenize(const bridge::Model& model, const nb::bytes& bytes, unsigned flags) {
  const std::string text = text_of(bytes);
  const ReleasedGil released;
  return model.api().tokenize(text, flags);
}

nb::bytes detokenize(const bridge::Model& model, const std::vector<int32_t>& tokens) {
  return bytes_of(model.api().detokenize(tokens));
}

nb::ndarray<nb::numpy, float, nb::ndim<2>> logits(const bridge::Model& model, const std::vector<int32_t>& tokens,
                                                  size_t rows, const nb::callable& progress) {
  using Floats = std::vector<float>;
  auto* const floats = new Floats();
  const nb::capsule owner(floats, [](void* owned) noexcept { delete static_cast<Floats*>(owned); });
  {
    const ReleasedGil released;
    *floats = model.logits(tokens, rows, released.progress(progress));
  }
  return {floats->data(), {rows, floats->size() / rows}, owner};
}

nb::list take_notes(bridge::Model& model) {
  nb::list notes;
  for (const std::string& note : model.take_notes()) notes.append(bytes_of(note));
  return notes;
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // A model that another thread holds at exit is no leak.
  nb::register_exception_translator(raise_our_error);
  module.def("version", tovrin_version);
  module.def("devices", bridge::devices, WithoutGil());
  module.def("open_model", open_model);
  module.def("count_fork", [] { ++forks; });

  nb::class_<bridge::Reply>(module, "Reply")
      .def("next", &bridge::Reply::next, WithoutGil())
      .def("cancel", &bridge::Reply::cancel);

  nb::class_<bridge::Model>(module, "Model")
      .def("info", &bridge::Model::info)
      .def("start", start_reply, WithoutGil())
      .def("tokenize", tokenize)
      .def("detokenize", detokenize)
      .def("logits", logits)
      .def("take_notes", take_notes);
}
