// Prints through ROCm's device library, by hostcall or to a buffer as it is built.
extern "C" __attribute__((device)) int printf(const char *format, ...);
#define KERNEL extern "C" __attribute__((global)) void

KERNEL print_each_kind(const char *text, int *result) {
  *result = printf("%d %5.2f %lld %#x %c [%*s] %s 100%%\n", -7, 2.5f, -5000000000LL, 255u, 'z', 4,
                   "ab", text);
}

KERNEL print_format(const char *format, int value) { printf(format, value); }

KERNEL print_lines(int launch, int lines) {
  int thread = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
               __builtin_amdgcn_workitem_id_x();
  for (int line = 0; line < lines; line++)
    printf("launch %d, number %d\n", launch, thread * lines + line);
}

KERNEL print_and_trap() {
  printf("last words\n");
  __builtin_trap();
}
