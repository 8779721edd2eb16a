// The Python module of one variant. python/unmix/_native.py chooses which to import.
#include <pybind11/stl.h>

#include "bindings/arrays.h"
#include "bindings/python_runner.h"
#include "unmix/base/memory.h"
#include "unmix/data/sample.h"
#include "unmix/fit/fit.h"
#include "unmix/fit/prune.h"
#include "unmix/fit/rotations.h"
#include "unmix/fit/standard_basis.h"
#include "unmix/fit/start.h"
#include "unmix/kernels/diagnose.h"
#include "unmix/kernels/scatter.h"
#include "unmix/noise/student_noise.h"

namespace unmix::bindings {
namespace {

// Runs work(workers) without the GIL, taking it back now and then to answer Ctrl-C.
template <class Work>
auto released(int threads, Work work) {
  py::gil_scoped_release release;
  Workers workers(std::min(threads, 1024), [] {
    py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  return work(workers);
}

void require_columns(const Arrays& arrays, Index columns) {
  if (arrays.data().cells.columns() != columns)
    throw py::value_error("The data has the wrong number of columns.");
}

// A RowCache for one block of a distributed matrix. Two tasks may come to share it.
struct SharedCache {
  std::mutex mutex;
  RowCache cache;
};

py::object survey_of(const Arrays& arrays, int threads) {
  return to_python(released(threads, [&](Workers& w) { return survey(arrays.data(), w); }));
}

py::object pass_of(const Arrays& arrays, py::dict model_state, bool complete, long number,
                   SharedCache& shared) {
  const auto model = from_python<Model>(model_state);
  require_columns(arrays, model.columns());
  return to_python(released(1, [&](Workers& workers) {
    std::lock_guard lock(shared.mutex);
    return run_pass(arrays.data(), model, {complete, number, /*is_one_block=*/true}, shared.cache,
                    workers);
  }));
}

py::object scatter_of(const Arrays& arrays, py::handle center, py::handle gain,
                      py::handle directions, int threads) {
  const auto centers = from_python<Vector>(center), gains = from_python<Vector>(gain);
  const auto rows = from_python<Matrix>(directions);
  for (const Index columns :
       {centers.size(), gains.size(), rows.size() ? rows.cols() : gains.size()})
    require_columns(arrays, columns);
  return to_python(released(threads, [&](Workers& workers) {
    return scatter(arrays.data(), Scaling(centers, gains), rows, workers);
  }));
}

py::object start_of(const Arrays& arrays, py::dict spec_state, py::dict survey_state,
                    std::uint64_t seed, int threads) {
  const auto spec = from_python<Spec>(spec_state);
  const auto survey = from_python<Survey>(survey_state);
  require_columns(arrays, survey.columns());
  return to_python(released(threads, [&](Workers& workers) {
    return start_model(arrays.data(), spec, survey, seed, workers);
  }));
}

py::dict fit_model(py::object rows, py::dict survey_state, py::dict spec_state, double tolerance,
                   int max_iterations, std::uint64_t seed, int threads, py::object on_step,
                   py::object previous_state) {
  const auto spec = from_python<Spec>(spec_state);
  const auto survey = from_python<Survey>(survey_state);
  std::optional<Model> previous;
  if (!previous_state.is_none()) previous = from_python<Model>(previous_state);
  Options options{tolerance, max_iterations, seed, {}};
  if (!on_step.is_none())
    options.on_step = [&](int iteration, double objective) {
      py::gil_scoped_acquire gil;
      on_step(iteration, objective);
    };
  const Arrays* arrays = py::isinstance<Arrays>(rows) ? rows.cast<const Arrays*>() : nullptr;
  if (arrays) require_columns(*arrays, survey.columns());

  Vector variances;
  const Fit result = released(threads, [&](Workers& workers) {
    std::unique_ptr<Runner> runner;
    if (arrays) {
      runner = std::make_unique<ThreadRunner>(arrays->data(), workers);
    } else {
      runner = std::make_unique<PythonRunner>(rows);
    }
    Fit fitted = fit(*runner, survey, spec, options, workers, previous ? &*previous : nullptr);
    variances = component_variances(fitted.model, workers);
    return fitted;
  });

  const Model& model = result.model;
  using namespace py::literals;
  return py::dict(
      "model"_a = to_python(model), "history"_a = result.history,
      "iterations"_a = result.iterations, "converged"_a = result.converged,
      "variances"_a = to_python(variances),
      "source_variances"_a = to_python(source_variances(model)),
      "worth"_a = to_python(spec.weights.kind == "ard" ? component_worth(model, survey) : Vector()),
      "dof"_a = spec.noise.is_gaussian() ? kInfinity
                                         : StudentNoise(spec.noise, model.noise_params).dof());
}

void predict(const Predictor& predictor, py::tuple cells, py::object errors, py::dict outputs,
             int threads) {
  const Arrays arrays(std::move(cells), std::move(errors), py::none());
  const Index n = arrays.data().cells.rows();
  const Index d = predictor.model().columns(), k = predictor.model().components();
  const auto output = [&](const char* name, Index per_row) {
    return outputs.contains(name) ? output_of(outputs[name], n * per_row) : Output();
  };
  const Predictions out{output("mean", k),          output("cov", k * k), output("projection", k),
                        output("filled", d),        output("spread", d),  output("misfit", d),
                        output("log_likelihood", 1)};
  released(threads, [&](Workers& workers) { predictor.predict(arrays.data(), out, workers); });
}

std::vector<std::string> supported_variants() {
  std::vector<std::string> names{"baseline"};
#if defined(__x86_64__)
  // These also check that the operating system saves the wide registers.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return names;
  names.push_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    names.push_back("avx512");
#endif
  return names;
}

}  // namespace

PYBIND11_MODULE(UNMIX_MODULE, m) {
  py::register_local_exception<InfiniteCell>(m, "InfiniteCell", PyExc_ValueError);
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      if (error) std::rethrow_exception(error);
    } catch (const TooLarge& too_large) {
      py::set_error(PyExc_MemoryError, too_large.what());
    }
  });

  py::class_<SharedCache>(m, "RowCache", py::module_local()).def(py::init<>());

  py::class_<Arrays>(m, "Arrays", py::module_local())
      .def(py::init<py::tuple, py::object, py::object>())
      .def("survey", &survey_of)
      .def("run_pass", &pass_of)
      .def("scatter", &scatter_of)
      .def("start", &start_of)
      .def("find_huge_cells",
           [](const Arrays& arrays) {
             const HugeCells found =
                 released(1, [&](Workers& w) { return find_huge_cells(arrays.data().cells, w); });
             return py::make_tuple(found.count, found.first_row, found.first_column);
           })
      .def("link_columns", [](const Arrays& arrays, Index seen_columns) {
        return released(1,
                        [&](Workers& w) { return link_columns(arrays.data(), seen_columns, w); });
      });

  py::class_<Predictor>(m, "Predictor", py::module_local())
      .def(py::init([](py::dict model, py::handle axes) {
        return std::make_unique<Predictor>(from_python<Model>(model), from_python<Matrix>(axes));
      }))
      .def("predict", &predict);

  m.def("fit", &fit_model);
  m.def("merge_surveys", [](py::dict first, py::dict second) {
    auto merged = from_python<Survey>(first);
    const auto other = from_python<Survey>(second);
    if (merged.columns() != other.columns()) throw py::value_error("The surveys differ in size.");
    return to_python(merged += other);
  });
  m.def("is_complete", [](py::dict survey) { return from_python<Survey>(survey).is_complete(); });
  m.def("start_rows", [](py::dict spec, py::dict survey) {
    return start_rows(from_python<Spec>(spec), from_python<Survey>(survey));
  });
  m.def("spread_rows", &spread_rows);
  m.def("varimax", [](py::handle values) {
    const auto matrix = from_python<Matrix>(values);
    if (matrix.size() == 0) throw py::value_error("Expected a matrix with at least one cell.");
    return to_python(released(1, [&](Workers& workers) { return varimax(matrix, 0, workers); }));
  });
  m.def("require_memory", &require_memory);
  m.def("supported_variants", &supported_variants);
  m.attr("LARGEST_CELL") = kLargestCell;
  m.attr("COMPILER") = UNMIX_COMPILER;
  m.attr("EIGEN_VERSION") = EIGEN_VERSION_STRING;
}

}  // namespace unmix::bindings
