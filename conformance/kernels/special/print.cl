// OpenCL's printf, which has records of its own and vectors.
kernel void print_each_kind(int number, float real) {
  printf("%d: %.2f %ld %s %c 100%%\n", number, real, -5000000000L * number, "words", 'z');
  printf("%v4hld %.1v2hlf %v3hhd\n", (int4)(number, 2, 3, 4), (float2)(real, 1.0f),
         (char3)(-1, 2, number));
}
