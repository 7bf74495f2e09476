// The result of a host call.
#pragma once

#include <kittens/base/config.cuh>

#include <cstdarg>
#include <cstdio>

namespace kittens {

enum class status_code {
    ok = 0,
    invalid_argument = 1,  // refused before any launch
    no_device = 2,         // no driver, or the current GPU is not a Hopper
    cuda_error = 3,
    kernel_fault = 4,  // found by the simulator or a checked build
};

/// Success, or what went wrong in a sentence.
class [[nodiscard]] status {
public:
    status() { message_[0] = '\0'; }

    /// A failure, with a message formatted as by printf.
    __attribute__((format(printf, 3, 4))) status(status_code code, const char* format, ...) : code_(code) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message_, sizeof(message_), format, arguments);
        va_end(arguments);
    }

    bool ok() const { return code_ == status_code::ok; }
    status_code code() const { return code_; }
    const char* message() const { return message_; }

private:
    status_code code_ = status_code::ok;
    char message_[1020];
};

}  // namespace kittens

/// Returns a failed status to the caller.
#define KITTENS_TRY(...)                                                              \
    do {                                                                              \
        if (::kittens::status kittens_result = (__VA_ARGS__); !kittens_result.ok()) { \
            return kittens_result;                                                    \
        }                                                                             \
    } while (false)
