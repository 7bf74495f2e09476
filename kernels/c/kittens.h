/* The kernels' C interface. The arguments mean what they do in the C++ calls.
 *
 * Zero an argument struct, set `size` to its sizeof, then fill it in. Later releases only add fields at the end, whose
 * zero is the earlier behaviour, and accept the earlier sizes: a program need not be compiled again for them.
 *
 * With CUDA_API_PER_THREAD_DEFAULT_STREAM defined, a null stream is the thread's own: as in CUDA, the calls that launch
 * are then renamed to twins that end in _ptsz.
 *
 * Each call returns KITTENS_OK, or a code that kittens_last_error() explains. */
#ifndef KITTENS_C_KITTENS_H
#define KITTENS_C_KITTENS_H

#include <kittens/kernels/c/append.h>
#include <kittens/kernels/c/attention.h>
#include <kittens/kernels/c/attention_backward.h>
#include <kittens/kernels/c/gemm.h>
#include <kittens/kernels/c/quantize.h>

#endif
