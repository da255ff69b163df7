#include "targets.h"

#include <stdio.h>

static const processor processors[] = {
    {"gfx900", 0x2c, "gfx9-generic", false, true, false, 64, 64},
    {"gfx906", 0x2f, "gfx9-generic", true, true, false, 64, 60},
    {"gfx908", 0x30, NULL, true, true, false, 64, 120},
    {"gfx90a", 0x3f, NULL, true, true, true, 64, 104},
    {"gfx942", 0x4c, "gfx9-4-generic", true, true, true, 64, 304},
    {"gfx950", 0x4f, "gfx9-4-generic", true, true, true, 64, 256},
    {"gfx1010", 0x33, "gfx10-1-generic", false, true, false, 32, 40},
    {"gfx1030", 0x36, "gfx10-3-generic", false, false, false, 32, 80},
    {"gfx1031", 0x37, "gfx10-3-generic", false, false, false, 32, 40},
    {"gfx1100", 0x41, "gfx11-generic", false, false, false, 32, 96},
    {"gfx1101", 0x46, "gfx11-generic", false, false, false, 32, 60},
    {"gfx1102", 0x47, "gfx11-generic", false, false, false, 32, 32},
    {"gfx1151", 0x4a, "gfx11-generic", false, false, false, 32, 40},
    {"gfx1200", 0x48, "gfx12-generic", false, false, false, 32, 32},
    {"gfx1201", 0x4e, "gfx12-generic", false, false, false, 32, 64},
    {.name = "gfx9-generic", .elf_machine = 0x51, .has_xnack = true},
    {.name = "gfx9-4-generic", .elf_machine = 0x5f, .has_sramecc = true, .has_xnack = true},
    {.name = "gfx10-1-generic", .elf_machine = 0x52, .has_xnack = true},
    {.name = "gfx10-3-generic", .elf_machine = 0x53},
    {.name = "gfx11-generic", .elf_machine = 0x54},
    {.name = "gfx12-generic", .elf_machine = 0x59},
};

static const processor *processor_named(const char *name) {
  for (size_t i = 0; name && i < LENGTH_OF(processors); i++)
    if (strcmp(processors[i].name, name) == 0)
      return &processors[i];
  return NULL;
}

bool processor_is_generic(const processor *processor) { return processor->compute_units == 0; }

// Even its close relatives start a wave with different registers.
bool processor_is_interpreted(const processor *processor) {
  return strcmp(processor->name, "gfx90a") == 0;
}

static bool parse_feature(const char *text, const char *name, feature_setting *setting) {
  size_t length = strlen(name);
  if (*setting == FEATURE_UNSUPPORTED || strncmp(text, name, length) != 0)
    return false;
  bool on = strcmp(text + length, "+") == 0;
  *setting = on ? FEATURE_ON : FEATURE_OFF;
  return on || strcmp(text + length, "-") == 0;
}

const char *target_parse(char *text, target *parsed) {
  const processor *processor = processor_named(strsep(&text, ":"));
  if (!processor || processor_is_generic(processor))
    return "target ids of known GPUs, such as gfx90a:sramecc+:xnack-, or none or no-driver";
  *parsed = (target){processor, processor->has_sramecc ? FEATURE_ON : FEATURE_UNSUPPORTED,
                     processor->has_xnack ? FEATURE_OFF : FEATURE_UNSUPPORTED};
  for (const char *feature; (feature = strsep(&text, ":"));)
    if (!parse_feature(feature, "sramecc", &parsed->sramecc) &&
        !parse_feature(feature, "xnack", &parsed->xnack))
      return "only features that the processor has (sramecc, xnack), each followed by + or -";
  return NULL;
}

bool target_from_elf_flags(uint32_t flags, target *found) {
  for (size_t i = 0; i < LENGTH_OF(processors); i++)
    if (processors[i].elf_machine == (flags & 0xff)) {
      *found = (target){&processors[i], .sramecc = flags >> 10 & 3, .xnack = flags >> 8 & 3};
      return true;
    }
  return false;
}

bool target_generic_form(target gpu, target *generic) {
  const processor *family = processor_named(gpu.processor->generic_name);
  if (!family)
    return false;
  *generic = (target){family, family->has_sramecc ? gpu.sramecc : FEATURE_UNSUPPORTED,
                      family->has_xnack ? gpu.xnack : FEATURE_UNSUPPORTED};
  return true;
}

static bool feature_accepts(feature_setting gpu, feature_setting code) {
  return code == FEATURE_UNSUPPORTED || code == FEATURE_ANY || code == gpu;
}

bool target_accepts(target gpu, target code) {
  return (code.processor == gpu.processor ||
          code.processor == processor_named(gpu.processor->generic_name)) &&
         feature_accepts(gpu.sramecc, code.sramecc) && feature_accepts(gpu.xnack, code.xnack);
}

void target_isa_name(target isa, char *name, size_t size) {
  static const char *const sramecc[] = {"", "", ":sramecc-", ":sramecc+"};
  static const char *const xnack[] = {"", "", ":xnack-", ":xnack+"};
  snprintf(name, size, "amdgcn-amd-amdhsa--%s%s%s", isa.processor->name, sramecc[isa.sramecc],
           xnack[isa.xnack]);
}
