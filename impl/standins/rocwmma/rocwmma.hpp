#pragma once
#include "../mma.h"
#include "rocwmma-version.hpp"

namespace rocwmma {
using namespace nvcuda::wmma;
}
