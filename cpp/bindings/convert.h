// The core's structs as dicts of NumPy arrays, which any variant on any machine can read back.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <type_traits>

#include "unmix/kernels/pass.h"
#include "unmix/kernels/survey.h"

namespace unmix::bindings {

namespace py = pybind11;

// Each of these lists a struct's fields once, for both directions.
template <class Visit>
void fields(PriorSpec& x, Visit visit) {
  visit("kind", x.kind), visit("variance", x.variance), visit("peaks", x.peaks);
}
template <class Visit>
void fields(NoiseSpec& x, Visit visit) {
  visit("kind", x.kind), visit("per_signal", x.per_signal), visit("dof", x.dof);
}
template <class Visit>
void fields(Spec& x, Visit visit) {
  visit("components", x.components), visit("weights", x.weights), visit("sources", x.sources);
  visit("noise", x.noise), visit("has_mean", x.has_mean), visit("mean_variance", x.mean_variance);
  visit("standardize", x.standardize), visit("divisors", x.divisors);
  visit("factor_axes", x.factor_axes);
}
template <class Visit>
void fields(Model& x, Visit visit) {
  visit("spec", x.spec), visit("center", x.center), visit("scale", x.scale);
  visit("divisor", x.divisor), visit("unit", x.unit), visit("thin", x.thin);
  visit("weights", x.weights), visit("weight_cov", x.weight_cov);
  visit("weight_state", x.weight_state), visit("noise_variance", x.noise_variance);
  visit("noise_floor", x.noise_floor), visit("thin_noise_level", x.thin_noise_level);
  visit("noise_params", x.noise_params), visit("source_params", x.source_params);
  visit("weight_params", x.weight_params), visit("rows", x.rows);
  visit("source_moments", x.source_moments);
}
template <class Visit>
void fields(Survey& x, Visit visit) {
  visit("rows", x.rows), visit("count", x.count), visit("mean", x.mean);
  visit("squares", x.squares), visit("has_errors", x.has_errors);
}
template <class Visit>
void fields(PassSums& x, Visit visit) {
  visit("first", x.first), visit("second", x.second), visit("cells", x.cells);
  visit("divergence", x.rows.divergence), visit("moments", x.rows.moments);
  visit("prior", x.rows.prior);
}

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

template <class T>
py::object to_python(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return py::cast(value);
  } else if constexpr (std::is_same_v<T, Vector>) {
    return Doubles(value.size(), value.data());
  } else if constexpr (std::is_same_v<T, Matrix>) {
    return Doubles({value.rows(), value.cols()}, value.data());
  } else if constexpr (std::is_same_v<T, Table>) {
    const py::capsule owner(new Table(value),
                            [](void* table) { delete static_cast<Table*>(table); });
    return Doubles({value.rows(), value.cols()}, value.data(), owner);
  } else {
    py::dict dict;
    fields(const_cast<T&>(value),
           [&](const char* name, auto& field) { dict[name] = to_python(field); });
    return std::move(dict);
  }
}

// A field that the dict lacks keeps its default.
template <class T>
T from_python(py::handle object) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return object.cast<T>();
  } else if constexpr (std::is_same_v<T, Vector>) {
    const auto array = object.cast<Doubles>();
    return Vector::Map(array.data(), array.size());
  } else if constexpr (std::is_same_v<T, Matrix> || std::is_same_v<T, Table>) {
    const auto array = object.cast<Doubles>();
    if (array.ndim() != 2) throw py::value_error("Expected a matrix.");
    T matrix(array.shape(0), array.shape(1));
    std::copy_n(array.data(), array.size(), matrix.data());
    return matrix;

  } else {
    const auto dict = object.cast<py::dict>();
    T value;
    fields(value, [&](const char* name, auto& field) {
      if (dict.contains(name)) field = from_python<std::decay_t<decltype(field)>>(dict[name]);
    });
    if constexpr (std::is_same_v<T, Model>) value.check();
    if constexpr (std::is_same_v<T, Survey>) {
      if (value.mean.size() != value.columns() || value.squares.size() != value.columns())
        throw py::value_error("The parts of the survey do not fit together.");
    }
    return value;
  }
}

}  // namespace unmix::bindings
