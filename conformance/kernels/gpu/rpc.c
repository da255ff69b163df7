// Calls the host as an image with LLVM 22's GPU libc does.
#define CLIENT_VERSION 22
#include "../rpc_client.h"
