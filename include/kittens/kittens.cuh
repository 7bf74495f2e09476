// The whole library; under NVRTC, all but the host's part.
#pragma once

#include <kittens/base/config.cuh>

#include <kittens/attention/online_softmax.cuh>
#include <kittens/attention/paged_view.cuh>
#include <kittens/attention/score_rules.cuh>
#include <kittens/attention/sequences.cuh>
#include <kittens/attention/split_kv.cuh>
#include <kittens/attention/two_level_accumulator.cuh>
#include <kittens/base/math.cuh>
#include <kittens/base/types.cuh>
#include <kittens/check/require.cuh>
#include <kittens/exec/issuer.cuh>
#include <kittens/exec/kernel_body.cuh>
#include <kittens/exec/roles.cuh>
#include <kittens/exec/scope.cuh>
#include <kittens/ops/arithmetic.cuh>
#include <kittens/ops/convert.cuh>
#include <kittens/ops/copy_registers.cuh>
#include <kittens/ops/copy_shared.cuh>
#include <kittens/ops/fp8_scale.cuh>
#include <kittens/ops/map.cuh>
#include <kittens/ops/mma.cuh>
#include <kittens/ops/packed.cuh>
#include <kittens/ops/reduce.cuh>
#include <kittens/ops/shared_rows.cuh>
#include <kittens/ops/tma.cuh>
#include <kittens/pipe/block_sums.cuh>
#include <kittens/pipe/outbox.cuh>
#include <kittens/pipe/paged_ring.cuh>
#include <kittens/pipe/relay.cuh>
#include <kittens/pipe/ring.cuh>
#include <kittens/pipe/schedule.cuh>
#include <kittens/pipe/segments.cuh>
#include <kittens/pipe/share_schedule.cuh>
#include <kittens/pipe/staging.cuh>
#include <kittens/pipe/stream_k.cuh>
#include <kittens/pipe/task_ring.cuh>
#include <kittens/sync/arrival_counter.cuh>
#include <kittens/sync/global_counter.cuh>
#include <kittens/sync/named_barrier.cuh>
#include <kittens/sync/semaphore.cuh>
#include <kittens/sync/turnstile.cuh>
#include <kittens/tile/global.cuh>
#include <kittens/tile/registers.cuh>
#include <kittens/tile/shared.cuh>
#include <kittens/trace/record.cuh>

#ifndef __CUDACC_RTC__
#include <kittens/host/launch.cuh>
#include <kittens/host/loaded_kernel.cuh>
#include <kittens/host/sequence_map.cuh>
#include <kittens/host/status.cuh>
#include <kittens/host/tensor_map.cuh>
#include <kittens/host/workspace.cuh>
#endif
