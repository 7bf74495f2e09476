// Finding the line of a plain access from its return addresses, by the program's debugging information.
#pragma once

#include <kittens/sim/machine.cuh>

#include <link.h>
#include <unistd.h>

namespace kittens::detail::sim {

using check::phrase;

/// A place in the program or in one of its shared libraries.
struct module_address {
    const char* path = nullptr;  // empty for the program, and null if the address lies in no module
    uintptr_t offset = 0;
};

KITTENS_SIM_COLD module_address find_in_modules(const void* pointer) {
    module_address result{nullptr, reinterpret_cast<uintptr_t>(pointer)};
    const auto search = [](dl_phdr_info* module, size_t /*size*/, void* data) {
        auto& wanted = *static_cast<module_address*>(data);
        for (int index = 0; index < module->dlpi_phnum; ++index) {
            const auto& segment = module->dlpi_phdr[index];
            const uintptr_t offset = wanted.offset - module->dlpi_addr;
            if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
            wanted = {module->dlpi_name, offset};
            return 1;
        }
        return 0;
    };
    dl_iterate_phdr(search, &result);
    return result;
}

/// Whether the file belongs to Kittens' library, the standard library or CUDA, and so not to a kernel's author.
inline bool is_library_file(const char* path) {
    const auto has = [&](const char* part) { return strstr(path, part) != nullptr; };
    return (has("include/kittens/") && !has("include/kittens/kernels/")) || has("/include/c++/") ||
           has("/include/cuda_") || has("/cuda/std/");
}

struct code_line {
    bool is_known = false;
    phrase name;  // empty if it is all library code
};

/// The innermost line of the author's own, among the calls that are inlined at the address.
KITTENS_SIM_COLD code_line run_addr2line(const void* return_address) {
    const module_address code = find_in_modules(static_cast<const char*>(return_address) - 1);
    if (code.path == nullptr || strchr(code.path, '\'') != nullptr) return {};
    const phrase program = phrase().add("/proc/%d/exe", getpid());
    check::report_text command;
    command.add("addr2line -i -e '%s' %zx 2>/dev/null", *code.path != '\0' ? code.path : program.c_str(), code.offset);
    FILE* const output = popen(command.c_str(), "re");
    if (output == nullptr) return {};
    code_line result;
    char path[4096];
    while (fgets(path, sizeof(path), output) != nullptr) {
        char* const colon = strrchr(path, ':');
        const int line = colon != nullptr ? static_cast<int>(strtol(colon + 1, nullptr, 10)) : 0;
        if (line == 0) continue;
        *colon = '\0';
        result.is_known = true;
        if (result.name.empty() && !is_library_file(path)) result.name = check::site_phrase(path, line);
    }
    pclose(output);
    return result;
}

/// "at file:line" or, for a plain access in a program without debugging information, "after" the last library call.
KITTENS_SIM_COLD phrase place_of(const origin& from) {
    static thread_local std::unordered_map<const void*, code_line> lines;
    bool is_exact = true;
    for (const void* caller : from.callers) {
        if (caller == nullptr || !is_exact) break;
        if (!lines.contains(caller)) lines[caller] = run_addr2line(caller);
        if (!lines[caller].name.empty()) return phrase().add("at %s", lines[caller].name.c_str());
        is_exact = lines[caller].is_known;
    }
    return phrase().add("%s %s", is_exact ? "at" : "after",
                        check::site_phrase(from.where.file, from.where.line).c_str());
}

}  // namespace kittens::detail::sim
