// Which configurations a command is for.
#pragma once

#include <tools/profiler/core/request.cuh>

namespace kittens::profiler::detail {

plan plan_for(const request& asked, const shape& values);

/// Whether any flag narrows the configurations.
bool is_filtered(const request& asked);

/// The variants that pass the filters, as indices. It is never empty: the error says which filter left none.
std::vector<size_t> select_variants(const request& asked, const plan& described, bool to_run);

/// The variant that the host call takes. The arrays are allocated.
size_t default_variant(const plan& described);

/// The filters' only variant or, with no filter, none. `purpose` is what needs a single one.
std::optional<size_t> single_variant(const request& asked, const plan& described, const std::string& purpose);

/// Whether the request takes this variant from NVRTC.
bool needs_nvrtc(const request& asked, const variant& chosen);

start_function start_of(const request& asked, const variant& chosen);

}  // namespace kittens::profiler::detail
