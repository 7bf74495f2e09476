// A source that the host compiler builds is for the simulator.
#include "main.cu"
