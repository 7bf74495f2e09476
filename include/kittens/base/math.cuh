// Integer arithmetic for shapes and schedules.
#pragma once

#include <kittens/base/config.cuh>

namespace kittens {

/// `value / step` rounded up, for `value >= 0`.
template <class T>
KITTENS_HOST_DEVICE constexpr T ceil_div(T value, std::type_identity_t<T> step) {
    return value / step + (value % step != 0 ? 1 : 0);
}

template <class T>
KITTENS_HOST_DEVICE constexpr T round_up(T value, std::type_identity_t<T> step) {
    return ceil_div(value, step) * step;
}

template <class T>
KITTENS_HOST_DEVICE constexpr T clamp(T value, std::type_identity_t<T> low, std::type_identity_t<T> high) {
    return value < low ? low : value > high ? high : value;
}

/// A positive divisor, prepared on the host so that dividing any int >= 0 by it is one multiply and one shift.
class divisor {
public:
    divisor() = default;
    KITTENS_HOST_DEVICE constexpr explicit divisor(int value) : value_(value) {
        while ((int64_t{1} << (shift_ - 31)) < value) ++shift_;
        multiplier_ = static_cast<uint32_t>(ceil_div(uint64_t{1} << shift_, value));
    }

    KITTENS_HOST_DEVICE constexpr int value() const { return value_; }

    friend KITTENS_HOST_DEVICE constexpr int operator/(int dividend, const divisor& by) {
        return static_cast<int>(uint64_t{static_cast<uint32_t>(dividend)} * by.multiplier_ >> by.shift_);
    }
    friend KITTENS_HOST_DEVICE constexpr int operator%(int dividend, const divisor& by) {
        return dividend - dividend / by * by.value_;
    }

private:
    int value_ = 1;
    int shift_ = 31;
    uint32_t multiplier_ = 1u << 31;
};

}  // namespace kittens
