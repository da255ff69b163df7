#include "topology.h"

#define HOST_MEMORY_BYTES (64 * GIB)

enum { SYSTEM_HEAP = 0, VISIBLE_HEAP = 1, HIDDEN_HEAP = 2 };
enum { PCIE = 2, BETWEEN_CPUS = 5, XGMI = 11 };
enum { MI210 = 29711, UNKNOWN_DEVICE = 32767, AMD = 4098, HIVE = 7 };
enum {
  MODERN_DOORBELLS = 2 << 12,
  SRAM_ECC = 1 << 26,
  SVM = 1 << 27,
  FIRMWARE_REPORTS_EXCEPTIONS = 1 << 29,
};

typedef struct link {
  unsigned type, weight; // both 0 where there is none
  bool is_direct;
} link;

#define PRINT(name, value) fprintf(file, #name " %" PRIu64 "\n", (uint64_t)(value))

unsigned topology_node_count(void) { return gpu_settings.numa_nodes + settings.gpu_count; }

static const gpu *gpu_at(unsigned node) {
  return node < gpu_settings.numa_nodes ? NULL : &machine.gpus[node - gpu_settings.numa_nodes];
}

static unsigned nearest_cpu(unsigned node) {
  return gpu_at(node) ? gpu_numa_node(gpu_at(node)->index) : node;
}

static link link_between(unsigned from, unsigned to) {
  unsigned gpu_ends = !!gpu_at(from) + !!gpu_at(to);
  unsigned detour = nearest_cpu(from) == nearest_cpu(to) ? 0 : 32;
  if (from == to || (gpu_ends == 2 && !settings.peer_access))
    return (link){0};
  if (gpu_ends == 0)
    return (link){BETWEEN_CPUS, detour, true};
  if (gpu_ends == 2 && machine.has_xgmi)
    return (link){XGMI, 15, true};
  return (link){PCIE, 20 * gpu_ends + detour, gpu_ends == 1 && !detour};
}

// The node at the other end of one of a node's direct or indirect links, or -1 past the last.
static int linked_node(unsigned from, bool is_direct, unsigned position) {
  for (unsigned to = 0; to < topology_node_count(); to++) {
    link found = link_between(from, to);
    if (found.type && found.is_direct == is_direct && position-- == 0)
      return to;
  }
  return -1;
}

static unsigned link_count(unsigned from, bool is_direct) {
  unsigned count = 0;
  while (linked_node(from, is_direct, count) >= 0)
    count++;
  return count;
}

static bool print_link(unsigned from, bool is_direct, unsigned position, FILE *file) {
  int to = linked_node(from, is_direct, position);
  REQUIRE(to >= 0, false);
  link found = link_between(from, to);
  PRINT(type, found.type);
  PRINT(node_from, from);
  PRINT(node_to, to);
  PRINT(weight, found.weight);
  PRINT(min_bandwidth, 312);
  PRINT(max_bandwidth, found.type == XGMI ? 50000 : 32000);
  PRINT(flags, 1);
  return true;
}

// gfx90a is 90010.
static uint64_t version_of(const processor *processor) {
  const char *digits = processor->name + strlen("gfx");
  uint64_t all = strtoul(digits, NULL, 16), major = all >> 8;
  return (major / 16 * 10 + major % 16) * 10000 + (all >> 4 & 15) * 100 + (all & 15);
}

static uint64_t first_simd(const gpu *gpu) { return (UINT64_C(1) << 31) + (gpu->index << 12); }

static void print_gpu(const gpu *gpu, FILE *file) {
  const processor *processor = gpu->target.processor;
  uint64_t arrays = machine.compute_units % 8 ? 1 : 8;
  uint64_t simds_per_unit = processor->wavefront_size == 64 ? 4 : 2;
  PRINT(simd_count, machine.compute_units * simds_per_unit);
  PRINT(simd_per_cu, simds_per_unit);
  PRINT(array_count, arrays);
  PRINT(simd_arrays_per_engine, 1);
  PRINT(cu_per_simd_array, machine.compute_units / arrays);
  PRINT(max_waves_per_simd, 32 / simds_per_unit);
  PRINT(wave_front_size, processor->wavefront_size);
  PRINT(lds_size_in_kb, 64);
  PRINT(max_slots_scratch_cu, 32);
  PRINT(gfx_target_version, version_of(processor));
  PRINT(vendor_id, AMD);
  PRINT(device_id, processor_is_interpreted(processor) ? MI210 : UNKNOWN_DEVICE);
  PRINT(drm_render_minor, FIRST_RENDER_MINOR + gpu->index);
  PRINT(location_id, (gpu->index + 1) << 8);
  PRINT(unique_id, gpu_unique_id(gpu->index));
  PRINT(simd_id_base, first_simd(gpu));
  PRINT(hive_id, machine.has_xgmi && settings.peer_access ? HIVE : 0);
  PRINT(num_sdma_engines, 2);
  PRINT(num_sdma_xgmi_engines, 3);
  PRINT(num_sdma_queues_per_engine, 8);
  PRINT(num_cp_queues, 24);
  PRINT(max_engine_clk_fcompute, 1700);
  PRINT(fw_version, 1000);
  PRINT(sdma_fw_version, 1000);
  PRINT(num_xcc, 1);
  PRINT(caches_count, 1);
  PRINT(capability, MODERN_DOORBELLS | (gpu->target.sramecc == FEATURE_ON ? SRAM_ECC : 0) |
                        (gpu_settings.has_svm ? SVM : 0) |
                        (machine.reports_exceptions ? FIRMWARE_REPORTS_EXCEPTIONS : 0));
}

static void print_node(unsigned node, FILE *file) {
  PRINT(cpu_cores_count, !gpu_at(node));
  PRINT(mem_banks_count, 1);
  PRINT(io_links_count, link_count(node, true));
  PRINT(p2p_links_count, link_count(node, false));
  if (gpu_at(node))
    print_gpu(gpu_at(node), file);
}

static void print_memory(const gpu *gpu, FILE *file) {
  PRINT(heap_type, !gpu ? SYSTEM_HEAP : machine.has_large_bar ? VISIBLE_HEAP : HIDDEN_HEAP);
  PRINT(size_in_bytes, gpu ? settings.gpu_memory_bytes : HOST_MEMORY_BYTES);
  PRINT(width, gpu ? 4096 : 64);
  PRINT(mem_clk_max, 1600);
}

static void print_cache(const gpu *gpu, FILE *file) {
  PRINT(processor_id_low, first_simd(gpu));
  PRINT(level, 1);
  PRINT(size, 16);
  PRINT(cache_line_size, 64);
  PRINT(type, 9);
}

bool topology_print(const char *name, FILE *file) {
  if (strcmp(name, "generation_id") == 0)
    return fputs("1\n", file), true;
  if (strcmp(name, "system_properties") == 0)
    return PRINT(platform_oem, 0), true;
  unsigned node, position;
  int length = 0;
  REQUIRE(sscanf(name, "nodes/%u/%n", &node, &length) == 1 && node < topology_node_count(), false);
  const char *rest = name + length;
  const gpu *gpu = gpu_at(node);
  if (strcmp(rest, "gpu_id") == 0)
    fprintf(file, "%u\n", gpu ? gpu->id : 0);
  else if (strcmp(rest, "properties") == 0)
    print_node(node, file);
  else if (strcmp(rest, "mem_banks/0/properties") == 0)
    print_memory(gpu, file);
  else if (gpu && strcmp(rest, "caches/0/properties") == 0)
    print_cache(gpu, file);
  else if (sscanf(rest, "io_links/%u/", &position) == 1)
    return print_link(node, true, position, file);
  else
    return sscanf(rest, "p2p_links/%u/", &position) == 1 && print_link(node, false, position, file);
  return true;
}
