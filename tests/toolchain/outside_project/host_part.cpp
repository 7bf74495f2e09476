// The C++ sources of a GPU program get none of the simulator's flags.
#if defined(KITTENS_SIM_HOOKS) || defined(__SANITIZE_THREAD__)
#error "this source is instrumented"
#endif
