// Gives a kernel of your own the profiler's list, run, tune and trace commands. Link kittens::profiler.
#pragma once

#include <kittens/kernels/tensor.cuh>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace kittens::profiler {

/// A size or a choice. Its name, in lower case with underscores, becomes a flag and a column.
struct setting {
    std::string name;
    int64_t value = 0;

    bool operator==(const setting&) const = default;
};
using settings = std::vector<setting>;

/// One of the calls that are timed. Each reads its own copy of the inputs, so that none finds them in L2.
struct call {
    int copy = 0;
    cudaStream_t stream = nullptr;
};
using start_function = std::function<status(call)>;

struct normal {
    float mean = 0, deviation = 1;
};

/// An element's true value, and how far from it a correct kernel's may be.
struct expectation {
    double value = 0, bound = 0;
};
using indices = std::vector<int64_t>;
using reference_function = std::function<expectation(const indices&)>;

namespace detail {
struct array_state;
struct plan;
}  // namespace detail

/// A packed tensor that the profiler allocates once the workload is described.
class array {
public:
    array() = default;
    explicit array(std::shared_ptr<detail::array_state> state) : state_(std::move(state)) {}

    /// The tensor in device memory, for use while starting `which`.
    tensor operator[](call which) const;
    /// An input's element, for use in a reference function.
    double at(std::initializer_list<int64_t> index) const;

private:
    std::shared_ptr<detail::array_state> state_;
};

template <class T, int Rank>
struct typed_array : array {
    global_view<T, Rank> operator[](call which) const {
        const tensor untyped = array::operator[](which);
        global_view<T, Rank> view{static_cast<T*>(untyped.data)};
        memcpy(view.extents, untyped.extents, sizeof(view.extents));
        memcpy(view.strides, untyped.strides, sizeof(view.strides));
        return view;
    }
};

/// What an operation reads, writes and may run for one set of sizes.
class workload {
public:
    explicit workload(detail::plan& plan) : plan_(plan) {}

    int64_t size(const std::string& name) const;

    /// Seeded random values.
    template <element T, int Rank>
    typed_array<const T, Rank> input(const int64_t (&extents)[Rank], normal values = {}) {
        return {add_input(dtype_of<T>, {extents, extents + Rank}, values)};
    }
    /// These values, such as lengths or indices.
    typed_array<const int, 1> table(const std::vector<int>& values);
    /// A call must leave no NaN in it, and a sample of its elements must agree with `reference`.
    template <element T, int Rank>
    typed_array<T, Rank> output(const int64_t (&extents)[Rank], reference_function reference) {
        return {add_output(dtype_of<T>, {extents, extents + Rank}, std::move(reference))};
    }

    void set_flops(double flops);

    /// Adds a configuration. All have the same settings' names, and the first is the default.
    void add(settings configuration, start_function start);

private:
    array add_input(dtype type, const indices& extents, normal values);
    array add_output(dtype type, const indices& extents, reference_function reference);

    detail::plan& plan_;
};

struct operation {
    std::string name;
    /// With their defaults.
    settings sizes;
    /// Makes no CUDA call itself; the functions that it adds may.
    std::function<void(workload&)> describe;
};

namespace detail {
int main_for_operation(int argc, char** argv, const operation& subject, bool traced);
}

/// Obeys the command line and returns the exit status. It forks, so call it before any CUDA function or thread.
[[maybe_unused]] static int main(int argc, char** argv, const operation& subject) {
#ifdef KITTENS_TRACED
    return detail::main_for_operation(argc, argv, subject, true);
#else
    return detail::main_for_operation(argc, argv, subject, false);
#endif
}

}  // namespace kittens::profiler
