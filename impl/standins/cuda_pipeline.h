// Asynchronous copies, which only device code uses.
#pragma once
