#define ROPEKIT_TEST_KERNELS
#include "kernels.hpp"
