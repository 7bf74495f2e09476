// Host matrices, for references.
#pragma once

#include <tests/support/values.cuh>

#include <gtest/gtest.h>

#include <functional>
#include <limits>

namespace kittens::test {

inline constexpr float not_written = std::numeric_limits<float>::quiet_NaN();

struct matrix {
    int rows = 0, cols = 0;
    std::vector<float> values;

    float operator()(int row, int col) const { return values[static_cast<size_t>(row) * cols + col]; }
};

inline matrix tabulate(int rows, int cols, const std::function<double(int row, int col)>& value) {
    matrix result{rows, cols, {}};
    for (int row = 0; row < rows; ++row) {
        for (int col = 0; col < cols; ++col) result.values.push_back(static_cast<float>(value(row, col)));
    }
    return result;
}

inline matrix integer_matrix(int rows, int cols, uint64_t seed, int limit = 8) {
    return {rows, cols, random_integers(static_cast<size_t>(rows) * cols, seed, limit)};
}

inline matrix transpose_of(const matrix& source) {
    return tabulate(source.cols, source.rows, [&](int i, int j) { return source(j, i); });
}

inline matrix sum_of(const matrix& a, const matrix& b) {
    return tabulate(a.rows, a.cols, [&](int row, int col) { return a(row, col) + b(row, col); });
}

inline matrix product_of(const matrix& a, const matrix& b) {
    return tabulate(a.rows, b.cols, [&](int row, int col) {
        double sum = 0;
        for (int k = 0; k < a.cols; ++k) sum += static_cast<double>(a(row, k)) * b(k, col);
        return sum;
    });
}

/// The rows by cols elements from `corner` on, with `outside` where the source has none.
inline matrix window_of(const matrix& source, position corner, int rows, int cols, float outside = 0) {
    return tabulate(rows, cols, [&](int i, int j) {
        const int row = corner.row + i, col = corner.col + j;
        return row >= 0 && row < source.rows && col >= 0 && col < source.cols ? source(row, col) : outside;
    });
}

/// Whether every element is equal, or NaN in both.
inline testing::AssertionResult same(const matrix& actual, const matrix& expected) {
    if (actual.rows != expected.rows || actual.cols != expected.cols) {
        return testing::AssertionFailure() << "the shapes differ";
    }
    int wrong = 0;
    testing::Message examples;
    for (int row = 0; row < actual.rows; ++row) {
        for (int col = 0; col < actual.cols; ++col) {
            const float is = actual(row, col), wanted = expected(row, col);
            if (is == wanted || (std::isnan(is) && std::isnan(wanted))) continue;
            if (++wrong <= 4) examples << "; (" << row << ", " << col << ") is " << is << ", not " << wanted;
        }
    }
    if (wrong == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << wrong << " of " << actual.rows << " x " << actual.cols << " differ"
                                       << examples;
}

}  // namespace kittens::test
