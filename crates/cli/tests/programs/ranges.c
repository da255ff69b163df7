// Marks its phases with NVTX, or else with ROCTx. With TOOL, it is the library that takes the marks.
#include <stdint.h>
#include <stdio.h>

#ifdef NVTX
#include <nvToolsExt.h>
#define CALL(name) nvtx##name
#define STOP nvtxRangeEnd
#else
int roctxRangePushA(const char *name);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t id);
void roctxMarkA(const char *name);
#define CALL(name) roctx##name
#define STOP roctxRangeStop
#endif

#ifdef TOOL
enum { ID = 77 };
static int push(const char *name) { return printf("push %s\n", name), 0; }
static int pop(void) { return puts("pop"), 0; }
static uint64_t start(const char *name) { return printf("start %s\n", name), ID; }
static void stop(uint64_t id) { puts(id == ID ? "stop" : "stop another"); }
static void mark(const char *name) { printf("mark %s\n", name); }

#ifdef NVTX
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table;
  unsigned size;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
  *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
  *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
  *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
  *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)stop;
  *table[NVTX_CBID_CORE_MarkA] = (NvtxFunctionPointer)mark;
  return 1;
}
#else
int roctxRangePushA(const char *name) { return push(name); }
int roctxRangePop(void) { return pop(); }
uint64_t roctxRangeStartA(const char *name) { return start(name); }
void roctxRangeStop(uint64_t id) { stop(id); }
void roctxMarkA(const char *name) { mark(name); }
#endif

#else
static int value;

static void work(void) {
#pragma omp target map(tofrom : value)
  value++;
}

int main(void) {
  uint64_t id = CALL(RangeStartA)("warm-up");
  work();
  STOP(id);
  CALL(MarkA)("ready");
  for (int step = 0; step < 2; step++) {
    CALL(RangePushA)("step <\"1\">");
    work();
    work();
    CALL(RangePop)();
    work();
  }
#ifdef NVTX
  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t attributes = {.version = NVTX_VERSION, .size = sizeof attributes};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringW(domain, L"never ended");
  nvtxDomainRangePushEx(domain, &attributes);
#else
  roctxRangePushA("never ended");
#endif
  work();
}
#endif
