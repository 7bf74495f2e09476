// Choosing among the configurations that the library has compiled.
#pragma once

#include <kittens/host/status.cuh>

#include <algorithm>
#include <iterator>

namespace kittens::detail {

/// Calls `run.template operator()<Configs[i]>()` for the configuration with the least `cost(config)`.
template <const auto& Configs, class Cost, class Run>
status run_cheapest(Cost&& cost, Run&& run) {
    double costs[std::size(Configs)];
    std::transform(std::begin(Configs), std::end(Configs), costs, cost);
    const auto cheapest = static_cast<size_t>(std::min_element(std::begin(costs), std::end(costs)) - costs);
    status result;
    [&]<size_t... Index>(std::index_sequence<Index...>) {
        ((Index == cheapest ? void(result = run.template operator()<Configs[Index]>()) : void()), ...);
    }
    (std::make_index_sequence<std::size(Configs)>{});
    return result;
}

}  // namespace kittens::detail
