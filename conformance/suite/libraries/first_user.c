#define USER "first"
#include "user.h"
