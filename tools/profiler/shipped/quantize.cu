// Quantisation's parameters, configurations and reference.
#include <kittens/kernels/quantize/host/plan.cuh>
#include <kittens/kernels/quantize/host/start.cuh>
#include <tools/profiler/shipped/families.cuh>
#include <tools/profiler/shipped/variants.cuh>

#include <cmath>

namespace kittens::profiler::detail {
namespace {

class quantize_data {
public:
    const dtype x_type, q_type;

    explicit quantize_data(plan& to)
        : x_type(dtype_named(to.text("dtype"))),
          q_type(dtype_named(to.text("q_dtype"))),
          rows_(to.number("rows")),
          cols_(to.number("cols")),
          block_rows_(to.text("block") == "128x128" || to.text("block") == "128x1" ? 128 : 1),
          block_cols_(to.text("block") == "128x1" ? 1
                      : to.text("block") == "row" ? 0
                                                  : 128),
          width_(block_cols_ == 0 ? cols_ : block_cols_) {
        x_ = to.input(x_type, {rows_, cols_});
        const auto of_scale = [self = *this](const indices& at) {
            const double scale = self.scale_of(at[0], at[1]);
            return expectation{scale, scale * roundoff_of(dtype::fp32) * 2};
        };
        const auto of_q = [self = *this](const indices& at) {
            const double value =
                self.x_.at({at[0], at[1]}) / self.scale_of(at[0] / self.block_rows_, at[1] / self.width_);
            const bool is_e4m3 = self.q_type == dtype::e4m3;
            return expectation{value, std::abs(value) * (is_e4m3 ? 0x1p-4 : 0x1p-3) + (is_e4m3 ? 0x1p-10 : 0x1p-17)};
        };
        q_ = to.output(q_type, {rows_, cols_}, of_q, 256);
        scale_ = to.output(dtype::fp32, {ceil_div(rows_, block_rows_), ceil_div(cols_, width_)}, of_scale, 64);
    }

    kernels::quantize_problem problem(call which) const {
        kernels::quantize_problem checked;
        check(kernels::check_quantize({x_[which], q_[which], scale_[which], block_rows_, block_cols_}, {which.stream},
                                      checked));
        return checked;
    }

private:
    double scale_of(int64_t down, int64_t across) const {
        double amax = default_min_amax;
        for (int64_t row = down * block_rows_; row < std::min(rows_, (down + 1) * block_rows_); ++row) {
            for (int64_t col = across * width_; col < std::min(cols_, (across + 1) * width_); ++col) {
                amax = std::max(amax, std::abs(x_.at({row, col})));
            }
        }
        return amax / (q_type == dtype::e4m3 ? 448 : 57344);
    }

    int64_t rows_, cols_;
    int block_rows_, block_cols_;
    int64_t width_;
    array x_, q_, scale_;
};

void describe_quantize(plan& to) {
    using namespace kernels;
    const auto data = std::make_shared<quantize_data>(to);
    const auto start = [data](call which, const quantizer& kernel) {
        return start_quantize(data->problem(which), kernel);
    };
    for (const int warpgroups : to.values_of("warpgroups", range_of(1, 4))) {
        const quantize_key key{data->x_type, data->q_type, {warpgroups}};
        const settings configuration = named_settings(quantize_tuning(), key.config);
        const char* const reason = why_invalid_quantize(key);
        to.variants.push_back(reason != nullptr ? variant{configuration, reason}
                                                : shipped_variant(configuration, quantize_kernels(), key, true, start));
    }
    to.choose = [data] { return named_settings(quantize_tuning(), choose_kernel(data->problem({})).key.config); };
    to.tuning_line = [data](const settings& all) {
        return tuning_text(quantize_tuning(), tuning_line_of(data->problem({})), all);
    };
}

}  // namespace

operation_family quantize_family() {
    return {"quantize",
            "x[rows, cols] to FP8 and its scales",
            {{"rows", "Of x", "8192", {}, 1, true},
             {"cols", "Of x", "8192", {}, 1, true},
             {"dtype", "The type of x", "bf16", {"bf16", "fp16", "fp32"}},
             {"q_dtype", "The type of the result", "e4m3", {"e4m3", "e5m2"}},
             {"block", "The elements that share a scale", "1x128", {"1x128", "128x128", "128x1", "row"}}},
            setting_names(kernels::quantize_tuning()),
            {},
            describe_quantize};
}

}  // namespace kittens::profiler::detail
