// What the commands know of an operation: its parameters and, for one shape, its arrays and configurations.
#pragma once

#include <kittens/kernels/registry/compiler.cuh>
#include <kittens/profiler.cuh>

#include <map>
#include <optional>
#include <stdexcept>

namespace kittens::profiler::detail {

using kittens::kernels::size_of;

/// The command line, or a file that it names, is wrong.
struct usage_error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void check(const status& result) {
    if (!result.ok()) throw std::runtime_error(result.message());
}

inline constexpr int64_t largest_size = int64_t{1} << 30;

/// A number, or one of `choices`.
struct parameter {
    std::string name, help, fallback;
    std::vector<std::string> choices = {};
    int64_t least = 1;
    /// Whether a file of shapes must give it, unless a flag does.
    bool essential = false;
};

/// A value for each parameter, by name.
using shape = std::map<std::string, std::string>;

struct preset {
    std::string name;
    std::vector<shape> shapes;
};

struct filter {
    std::string name;
    std::vector<int64_t> values;
};

using build_options = kernels::compile_options;

/// A configuration that NVRTC can build. Both functions throw if that fails.
struct recipe {
    /// Equal for equal kernels.
    std::string source;
    /// Brings it into the cache, with no GPU, and returns what ptxas said against it.
    std::function<std::string(const build_options&)> compile;
    std::function<start_function(const build_options&)> load;
};

struct variant {
    settings configuration;
    std::string why_invalid = {};
    start_function prebuilt = {};
    std::optional<recipe> on_demand = {};
    /// Whether `tune` tries it without --all.
    bool searched = true;
};

struct element_range {
    int64_t first, count;
};

struct array_state {
    enum class use { input, table, output };

    use used_as = use::input;
    dtype type = dtype::none;
    indices extents;
    int64_t count = 1;

    normal distribution;
    uint64_t seed = 0;
    std::vector<float> pool;  // the values that an input's elements are drawn from
    std::vector<int> table;
    /// Fills the first copy of an input that is made from earlier arrays, in place of the pool.
    std::function<void()> fill;

    reference_function reference;
    int samples = 0;
    std::vector<element_range> written;  // what a call must write

    std::shared_ptr<std::byte> memory;
    int64_t copy_bytes = 0;  // from one copy to the next
};

struct plan {
    shape values;
    std::vector<filter> filters;

    std::vector<std::shared_ptr<array_state>> arrays;
    std::vector<variant> variants;
    double flops = 0, bytes = 0;

    // The rest are optional, and are called only once the arrays are allocated.

    /// The configuration that the host call takes, or none to go by `estimate`. Without this, the first is the default.
    std::function<settings()> choose;
    /// The cost model's cycles.
    std::function<double(const settings&)> estimate;
    /// cuBLASLt's version of the call. Throws if it has none.
    std::function<start_function()> baseline;
    /// The tuning file's line that gives this shape a configuration.
    std::function<std::string(const settings&)> tuning_line;

    int64_t number(const std::string& name) const;
    const std::string& text(const std::string& name) const { return values.at(name); }
    /// `usual` and any others that a filter asks for, so that there is a variant to say why those are invalid.
    std::vector<int> values_of(const std::string& name, std::vector<int> usual) const;

    array input(dtype type, const indices& extents, normal distribution = {});
    array table(const std::vector<int>& numbers);
    /// An infinite bound excuses an element. With no `written`, a call must write all.
    array output(dtype type, const indices& extents, reference_function reference, int samples = 1024,
                 const std::vector<element_range>& written = {});
};

struct operation_family {
    std::string name, summary;
    std::vector<parameter> parameters;
    std::vector<std::string> setting_names;
    std::vector<preset> presets = {};
    /// Fills in the plan from its values, in which it may replace "auto". It makes no CUDA call.
    std::function<void(plan&)> describe = {};
};

/// One line of `doctor`'s report. Advice is given only for what is not as it should be.
struct finding {
    std::string subject, found, advice = {};
    bool blocks_timing = false;
};

struct program {
    std::vector<operation_family> families;
    /// Whether the prebuilt kernels record traces on the GPU.
    bool traced = false;
    // kittens-profiler has these, and a user's program does not.
    std::function<std::vector<finding>(const build_options&)> examine = {};
    std::function<status(const char* path)> load_tuning = {};
    std::string tuning_header = {};

    bool is_shipped() const { return examine != nullptr; }
};

int main_for_program(int argc, char** argv, const program& subject);

int64_t value_in(const settings& configuration, const std::string& name);
/// Such as "tile_m=128 stages=4".
std::string to_text(const settings& configuration);

inline std::vector<int> range_of(int first, int last, int step = 1) {
    std::vector<int> values;
    for (int value = first; value <= last; value += step) values.push_back(value);
    return values;
}

}  // namespace kittens::profiler::detail
