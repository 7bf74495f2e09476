// Proof of being the one thread that acts for a scope.
#pragma once

#include <kittens/exec/scope.cuh>

namespace kittens {

/// One-thread operations take this. Only an election makes one, and it cannot be copied out of the elected branch.
class issuer {
public:
    issuer(const issuer&) = delete;
    issuer& operator=(const issuer&) = delete;

    /// Exists to turn a scope passed in an issuer's place into a readable error.
    template <class Scope>
    KITTENS_DEVICE issuer(const Scope& /*scope*/) {  // NOLINT(google-explicit-constructor)
        static_assert(sizeof(Scope) == 0,
                      "kittens: this is a one-thread operation; call it inside elect(scope, [&](const issuer& me) "
                      "{ ... }) and pass it me");
    }

private:
    friend detail::make;
    issuer() = default;
};

/// Runs `action(issuer)` in one thread of the scope, the same one every time. It does not synchronise.
template <detail::thread_scope Scope, class Action>
KITTENS_DEVICE void elect(Scope scope, Action&& action) {
    if (detail::warp_in(scope) == 0 && detail::ptx::elect()) {
        const issuer me = detail::make::a<issuer>();
        action(me);
    }
}

}  // namespace kittens
