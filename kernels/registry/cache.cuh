// The cache of compiled kernels on disk, which processes share.
#pragma once

#include <kittens/kernels/registry/compiler.cuh>

#include <optional>
#include <string_view>

namespace kittens::kernels {

/// FNV-1a, in 16 hexadecimal digits.
std::string digest(std::string_view bytes);

/// Makes `asked`, or if that is empty the user's own cache, a directory that can be written.
status find_cache(const std::string& asked, std::string& directory);

/// Nothing if the entry is absent, damaged or another key's.
std::optional<cubin> read_cached(const std::string& directory, const std::string& key);
/// Other processes see the whole entry or none. One that cannot be written is only compiled again.
void write_cached(const std::string& directory, const std::string& key, const cubin& made);

}  // namespace kittens::kernels
