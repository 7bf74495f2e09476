// Attention's variants, which are part of the library.
#pragma once

#include <kittens/kittens.cuh>
