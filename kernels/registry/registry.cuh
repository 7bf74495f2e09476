// The kernels that the host calls, the tuning file and the profiler can launch: those that were built into the library,
// and those that `prepare` has compiled since.
#pragma once

#include <kittens/kernels/registry/compiler.cuh>
#include <kittens/kernels/registry/launchable.cuh>

#include <atomic>
#include <mutex>
#include <vector>

namespace kittens::kernels {

/// One for each kernel template. A Key is all that an instance fixes at compile time; it has `==`, and `source_of(key)`
/// gives its `exported_source`. Entries are never moved or removed, so calls read them without a lock.
template <class Key, class Parameters>
class registry {
public:
    static constexpr size_t most_entries = 4096;

    struct entry {
        Key key;
        launchable<Parameters> kernel;
        bool is_prebuilt;
    };

    /// Each function `add`s a share of the prebuilt kernels. Shares in sources of their own build in parallel.
    registry(std::initializer_list<void (*)(registry&)> shares) {
        entries_.reserve(most_entries);
        first_ = entries_.data();
        for (const auto add_share : shares) add_share(*this);
    }

    template <class Kernel>
    void add(const Key& key) {
        append({key, launchable<Parameters>::template of<Kernel>(), true});
    }

    const entry* begin() const { return first_; }
    const entry* end() const { return first_ + count_.load(std::memory_order_acquire); }

    const entry* find(const Key& key) const {
        for (const entry& one : *this) {
            if (one.key == key) return &one;
        }
        return nullptr;
    }

    /// Compiles and adds the kernel, unless it is there already. The simulator cannot run NVRTC's code, so there the
    /// prebuilt kernels go on serving.
    status prepare([[maybe_unused]] const Key& key) {
#ifndef KITTENS_SIMULATED
        if (find(key) != nullptr) return {};
        cubin compiled;
        KITTENS_TRY(compile_kernel(source_of(key), {}, compiled));
        const std::lock_guard hold(appending_);
        if (find(key) != nullptr) return {};
        if (entries_.size() == most_entries) {
            return {status_code::invalid_argument, "prepare: the process has %zu such kernels, which is the limit",
                    most_entries};
        }
        entry added{key, {}, false};
        KITTENS_TRY(launchable<Parameters>::load(compiled.code.data(), added.kernel));
        append(added);
#endif
        return {};
    }

private:
    void append(const entry& added) {
        entries_.push_back(added);
        count_.store(entries_.size(), std::memory_order_release);
    }

    std::vector<entry> entries_;
    const entry* first_;
    std::atomic<size_t> count_ = 0;
    std::mutex appending_;
};

}  // namespace kittens::kernels
