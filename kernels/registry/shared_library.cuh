// NVIDIA's libraries are opened when they are first needed, so that the calls that need none run without them.
#pragma once

#include <dlfcn.h>
#include <stdexcept>
#include <string>

namespace kittens::kernels {

class shared_library {
public:
    explicit shared_library(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_NOW)) {
        if (handle_ == nullptr) throw std::runtime_error(dlerror());
    }

    template <class Function>
    Function* find(const char* name) const {
        void* const found = dlsym(handle_, name);
        if (found == nullptr) throw std::runtime_error(dlerror());
        return reinterpret_cast<Function*>(found);
    }

private:
    void* handle_;
};

}  // namespace kittens::kernels

#define KITTENS_FROM(library, function) (library).find<decltype(function)>(#function)
