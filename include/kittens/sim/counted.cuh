// A value with several owners, all in one host thread.
#pragma once

#include <kittens/base/config.cuh>

namespace kittens::detail::sim {

/// Like std::shared_ptr, but half the size and without atomic operations: shadow memory has one for every 16 bytes.
template <class T>
class counted {
public:
    counted() = default;
    explicit counted(T value) : box_(new box{1, std::move(value)}) {}
    counted(const counted& other) : box_(other.box_) {
        if (box_ != nullptr) ++box_->owners;
    }
    counted(counted&& other) noexcept : box_(std::exchange(other.box_, nullptr)) {}
    counted& operator=(counted other) noexcept {
        std::swap(box_, other.box_);
        return *this;
    }
    ~counted() {
        if (box_ != nullptr && --box_->owners == 0) destroy(box_);
    }

    explicit operator bool() const { return box_ != nullptr; }
    /// Whether they are one object.
    bool operator==(const counted& other) const = default;
    uintptr_t identity() const { return reinterpret_cast<uintptr_t>(box_); }
    bool has_one_owner() const { return box_ != nullptr && box_->owners == 1; }

    T& operator*() const { return box_->value; }
    T* operator->() const { return &box_->value; }

    /// The value, for a change that no other owner sees. It is made or copied first if need be.
    T& edit() {
        if (!has_one_owner()) detach();
        return box_->value;
    }

private:
    struct box {
        size_t owners;
        T value;
    };

    [[gnu::noinline]] void detach() { *this = counted(box_ != nullptr ? box_->value : T{}); }
    [[gnu::noinline]] static void destroy(box* last) { delete last; }

    box* box_ = nullptr;
};

}  // namespace kittens::detail::sim
