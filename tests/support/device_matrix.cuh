// A strided matrix in device memory, with NaN in every gap.
#pragma once

#include <kittens/host/tensor_map.cuh>
#include <tests/support/device_buffer.cuh>
#include <tests/support/device_test.cuh>
#include <tests/support/matrix.cuh>

namespace kittens::test {

/// How a matrix lies in memory, in elements.
struct placement {
    int padding = 0;  // after each row or, if column_major, each column
    int offset = 0;   // from an aligned address
    bool column_major = false;
};

/// One of each kind that takes its own path through a copy.
inline constexpr placement placements[] = {{}, {.padding = 1}, {.offset = 1}, {.padding = 3, .column_major = true}};

template <class T>
class device_matrix {
public:
    /// Starts as NaN.
    device_matrix(int rows, int cols, placement place = {})
        : rows_(rows),
          cols_(cols),
          buffer_(place.offset + static_cast<size_t>(rows + place.padding) * (cols + place.padding)),
          view_{buffer_.data() + place.offset,
                {rows, cols},
                {place.column_major ? 1 : cols + place.padding, place.column_major ? rows + place.padding : 1}} {}

    explicit device_matrix(const matrix& values, placement place = {})
        : device_matrix(values.rows, values.cols, place) {
        std::vector<T> stored = buffer_.download();
        for (int row = 0; row < rows_; ++row) {
            for (int col = 0; col < cols_; ++col) stored[index_of(row, col)] = T(values(row, col));
        }
        buffer_.upload(stored);
    }

    global_view<T, 2> view() const { return view_; }
    global_view<T, 1> first_row() const { return {view_.data, {cols_}, {view_.strides[1]}}; }
    global_view<T, 1> first_col() const { return {view_.data, {rows_}, {view_.strides[0]}}; }

    /// Also fails the test if a gap was written.
    matrix download() const {
        std::vector<float> stored = converted<float>(buffer_.download());
        matrix values = tabulate(
            rows_, cols_, [&](int row, int col) { return std::exchange(stored[index_of(row, col)], not_written); });
        int stray = 0;
        for (const float value : stored) stray += std::isnan(value) ? 0 : 1;
        EXPECT_EQ(stray, 0) << "elements were written outside the view";
        return values;
    }

private:
    size_t index_of(int row, int col) const {
        return view_.data - buffer_.data() + row * view_.strides[0] + col * view_.strides[1];
    }

    int rows_, cols_;
    device_buffer<T> buffer_;
    global_view<T, 2> view_;
};

/// A tensor map for a view that TMA must accept.
template <class Tile, class T, int Rank>
tensor_map<Tile, Rank> map_for(const global_view<T, Rank>& view) {
    tensor_map<Tile, Rank> map{};
    const status made = make_tensor_map("tensor", map, view);
    if (!made.ok()) throw std::runtime_error(made.message());
    return map;
}

}  // namespace kittens::test
