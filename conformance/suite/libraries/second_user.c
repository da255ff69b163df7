#define USER "second"
#include "user.h"
