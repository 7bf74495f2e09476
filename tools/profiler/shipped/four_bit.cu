// The 4-bit GEMM's parameters, configurations and weights. The rest of its data is the other GEMMs'.
#include <kittens/kernels/gemm/four_bit/host/plan.cuh>
#include <kittens/kernels/gemm/four_bit/host/start.cuh>
#include <tools/profiler/shipped/families.cuh>
#include <tools/profiler/shipped/gemm_data.cuh>

namespace kittens::profiler::detail {
namespace {

/// Random entries for a [G, N, cols] tensor. Its rows overlap, so that the host holds little however large it is.
template <class T>
class overlapping_rows {
public:
    overlapping_rows() = default;
    template <class Draw>
    overlapping_rows(plan& to, dtype type, int64_t cols, Draw&& draw) {
        shape_.type = type, shape_.rank = 3;
        const int64_t extents[] = {to.number("groups"), to.number("n"), cols}, strides[] = {101, 7, 1};
        std::ranges::copy(extents, shape_.extents), std::ranges::copy(strides, shape_.strides);
        values_.resize(round_up(offset(extents[0], extents[1], cols), 4));
        std::ranges::generate(values_, draw);
        std::vector<int> words(values_.size() * sizeof(T) / 4);
        memcpy(words.data(), values_.data(), 4 * words.size());
        stored_ = to.table(words);
    }

    T at(int64_t group, int64_t row, int64_t col) const { return values_[offset(group, row, col)]; }
    /// Without the group axis if `flat`.
    tensor view(bool flat, bool has_data) const {
        tensor result = shape_;
        if (has_data) result.data = stored_[call{}].data;
        if (!flat) return result;
        for (int64_t* axes : {result.extents, result.strides}) std::rotate(axes, axes + 1, axes + 3);
        result.rank = 2;
        return result;
    }

private:
    size_t offset(int64_t group, int64_t row, int64_t col) const {
        return group * shape_.strides[0] + row * shape_.strides[1] + col;
    }

    tensor shape_;
    std::vector<T> values_;
    array stored_;
};

class weight_data {
public:
    weight_data(plan& to, dtype a, bool is_dense)
        : is_int4_(to.text("weights") == "int4"), has_zero_(to.number("zero_points") != 0), is_dense_(is_dense), a_(a) {
        if (to.text("scale_span") == "auto") to.values["scale_span"] = is_int4_ ? "128" : "32";
        const int64_t k = to.number("k");
        span_ = to.text("scale_span") == "row" ? k : to.number("scale_span");
        std::minstd_rand random;
        const auto below = [&](int limit) { return static_cast<uint8_t>(random() / 7 % limit); };
        // INT4's scales are powers of two, so that no weight is rounded.
        const auto bits_of = [&](float scale) {
            return a == dtype::bf16 ? std::bit_cast<uint16_t>(bf16(scale)) : std::bit_cast<uint16_t>(fp16(scale));
        };
        codes_ = {to, dtype::uint8, k, [&] { return below(16); }};
        if (has_zero_) zero_ = {to, dtype::uint8, k / span_, [&] { return below(16); }};
        if (is_int4_) {
            int4_scale_ = {to, a, k / span_, [&] { return bits_of(std::ldexp(1.0f, -2 - below(3))); }};
        } else {
            mxfp4_scale_ = {to, dtype::uint8, k / span_, [&] { return static_cast<uint8_t>(125 + below(3)); }};
        }
        kernels::pack_problem checked;
        if (const status valid = check_pack(arguments(false), {.has_data = false}, checked); !valid.ok()) {
            throw usage_error(valid.message());
        }
        header_ = checked.header;
        stored_ = to.input(dtype::fp32, {kernels::packed_words(header_)});
        to.arrays.back()->fill = [self = *this] {
            packed_weights packed = self.packed({});
            check(pack_weights(self.arguments(true), packed));
            check(synchronize());
        };
    }

    packed_weights packed(call which) const { return {stored_[which].data, bytes(), header_}; }
    weight_format format() const { return header_.format; }
    size_t bytes() const { return 4 * kernels::packed_words(header_); }

    double value(int64_t group, int64_t row, int64_t k) const {
        constexpr double magnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
        const int code = codes_.at(group, row, k);
        if (!is_int4_) {
            return std::ldexp(code < 8 ? magnitudes[code] : -magnitudes[code - 8],
                              mxfp4_scale_.at(group, row, k / span_) - 127);
        }
        const uint16_t bits = int4_scale_.at(group, row, k / span_);
        const float scale = a_ == dtype::bf16 ? float(std::bit_cast<bf16>(bits)) : float(std::bit_cast<fp16>(bits));
        return (code - (has_zero_ ? zero_.at(group, row, k / span_) : 8)) * double{scale};
    }

private:
    pack_arguments arguments(bool has_data) const {
        return {codes_.view(is_dense_, has_data),
                is_int4_ ? int4_scale_.view(is_dense_, has_data) : mxfp4_scale_.view(is_dense_, has_data),
                zero_.view(is_dense_, has_data), is_int4_ ? weight_format::int4 : weight_format::mxfp4};
    }

    bool is_int4_, has_zero_, is_dense_;
    dtype a_;
    int64_t span_ = 0;
    overlapping_rows<uint8_t> codes_, zero_, mxfp4_scale_;
    overlapping_rows<uint16_t> int4_scale_;
    packed_header header_;
    array stored_;
};

const std::vector<std::string>& four_bit_groupings() {
    static const std::vector<std::string> names{"batch", "contiguous", "masked", "ragged"};
    return names;
}

/// Those that the library has, and the others that the search of `prepare` would try or that the filters name.
std::vector<kernels::four_bit_key> four_bit_keys(const plan& to, int main_loop) {
    using namespace kernels;
    std::vector<four_bit_key> keys;
    const four_bit_key wanted{.config = {}, .main_loops = main_loop};
    const auto add = [&](four_bit_config built, int least_split) {
        for_each_use(built, [&](four_bit_config config) {
            const four_bit_key key{.config = config, .main_loops = main_loop};
            if (config.split >= least_split && std::ranges::count(keys, key) == 0) keys.push_back(key);
        });
    };
    for (const auto& one : four_bit_kernels()) {
        if (serves(one.key, wanted)) add(one.key.config, 1);
    }
    for (const four_bit_key& key : promising_keys(wanted)) {
        for (const int step : to.values_of("step", {key.config.step})) {
            for (const int stages : to.values_of("stages", {key.config.stages})) {
                four_bit_config config = key.config;
                config.step = step, config.stages = stages;
                add(config, config.split);
            }
        }
    }
    return keys;
}

void describe_four_bit(plan& to) {
    using namespace kernels;
    const dtype a = dtype_named(to.text("dtype"));
    const auto by = static_cast<grouping>(std::ranges::find(four_bit_groupings(), to.text("grouping")) -
                                          four_bit_groupings().begin());
    const auto weights = std::make_shared<weight_data>(to, a, by == grouping::batch && to.number("groups") == 1);
    const auto data = std::make_shared<gemm_data>(
        to, gemm_kind{a, a, dtype_named(to.text("d_dtype")), gemm_summing::direct}, by,
        [weights](int64_t group, int64_t row, int64_t k) { return weights->value(group, row, k); });
    to.bytes += static_cast<double>(weights->bytes());
    const auto problem = [weights, data](call which) {
        gemm_arguments arguments = data->arguments(which);
        arguments.packed_b = weights->packed(which);
        four_bit_problem checked;
        check(check_four_bit(arguments, data->options(which), {}, checked));
        return checked;
    };
    for (const four_bit_key& key : four_bit_keys(to, main_loop_for(a, weights->format()))) {
        const settings configuration = named_settings(four_bit_tuning(), key.config);
        const char* reason = why_invalid_key(key);
        if (reason == nullptr) reason = why_unsuited(as_gemm(key).config, by);
        const four_bit_plan found = find_plan(key);
        const auto start = [problem, key](call which, const four_bit_launcher& kernel) {
            return start_four_bit(problem(which), key, kernel);
        };
        to.variants.push_back(reason != nullptr ? variant{configuration, reason}
                                                : shipped_variant(configuration, four_bit_kernels(),
                                                                  found.entry != nullptr ? found.entry->key : key,
                                                                  data->fills(as_gemm(key).config), start));
    }
    to.choose = [problem] { return named_settings(four_bit_tuning(), choose_plan(problem({})).key.config); };
    to.estimate = [problem](const settings& all) {
        return estimated_cycles({config_from<four_bit_config>(values_in(all))}, problem({}));
    };
    to.tuning_line = [problem](const settings& all) {
        return tuning_text(four_bit_tuning(), tuning_line_of(problem({})), all);
    };
}

}  // namespace

operation_family four_bit_family() {
    return {"gemm_4bit",
            "d[m, n] = a[m, k] @ b[n, k]^T, with packed 4-bit weights b",
            {{"m", "Rows, of each group", "16", {}, 1, true},
             {"n", "Columns", "8192", {}, 1, true},
             {"k", "The length of each sum", "8192", {}, 1, true},
             {"weights", "The format of b", "int4", {"int4", "mxfp4"}},
             {"scale_span", "The elements that share a scale", "auto", {"auto", "32", "64", "128", "row"}},
             {"zero_points", "Whether INT4 has them", "0", {"0", "1"}},
             {"dtype", "The type of a", "bf16", {"bf16", "fp16"}},
             {"d_dtype", "The type of d", "bf16", {"bf16", "fp16", "fp32"}},
             {"grouping", "How the groups lie", "batch", four_bit_groupings()},
             {"groups", "How many", "1"}},
            setting_names(kernels::four_bit_tuning()),
            {},
            describe_four_bit};
}

}  // namespace kittens::profiler::detail
