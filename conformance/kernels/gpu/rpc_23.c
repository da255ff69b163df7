// Calls the host as an image with LLVM 23's GPU libc does.
#define CLIENT_VERSION 23
#include "../rpc_client.h"
