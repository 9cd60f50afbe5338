#pragma once
#include "kernspec/vectors.h"
