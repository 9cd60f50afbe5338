// Stands in for NCCL and RCCL.
#pragma once

#include "cuda_runtime.h"

enum ncclResult_t { ncclSuccess = 0, ncclInternalError = 3, ncclInProgress = 7 };
enum ncclDataType_t { ncclInt8 = 0, ncclInt32 = 2, ncclHalf = 6, ncclFloat16 = 6, ncclFloat = 7, ncclFloat32 = 7, ncclBfloat16 = 9 };
enum ncclRedOp_t { ncclSum = 0, ncclProd = 1, ncclMax = 2, ncclMin = 3 };
typedef struct ncclComm *ncclComm_t;
struct ncclUniqueId { char internal[128]; };
struct ncclConfig_t { int blocking, cgaClusterSize, minCTAs, maxCTAs; };
#define NCCL_CONFIG_INITIALIZER {}

extern "C" {
const char *ncclGetErrorString(ncclResult_t);
ncclResult_t ncclGetUniqueId(ncclUniqueId *);
ncclResult_t ncclCommInitAll(ncclComm_t *, int count, const int *devices);
ncclResult_t ncclCommInitRank(ncclComm_t *, int count, ncclUniqueId, int rank);
ncclResult_t ncclCommInitRankConfig(ncclComm_t *, int count, ncclUniqueId, int rank, ncclConfig_t *);
ncclResult_t ncclCommDestroy(ncclComm_t);
ncclResult_t ncclGroupStart();
ncclResult_t ncclGroupEnd();
ncclResult_t ncclAllReduce(const void *, void *, size_t count, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t);
}
