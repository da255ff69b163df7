// Has an RPC client of a size that no LLVM gives it.
#include <kernel.h>

OL_GLOBAL uint64_t __llvm_rpc_client[16];

OL_KERNEL(would_call_the_host, (uint64_t *, out)) { *out = __llvm_rpc_client[0]; }
