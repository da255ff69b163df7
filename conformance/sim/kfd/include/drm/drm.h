// linux/kfd_ioctl.h includes this header of libdrm, and needs only the kernel's types from it.
#include <linux/types.h>
