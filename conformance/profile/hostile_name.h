#pragma once

// Breaks out of a JSON string, a line and a terminal. It fits in a thread's name.
#define HOSTILE_NAME "a\"}\\\n\033[2J<b>\303\251"
