// Reading the declarations of PTX text. Instructions are skipped, not checked.
#include "devices.h"
#include "image.h"
#include "lifecycle.h"

#include <ctype.h>
#include <stdio.h>

// PTX names no register count, so every kernel gets one that limits nothing.
enum { ASSUMED_REGISTERS = 32, MOST_SHARED_VARIABLES = 256 };
#define LARGEST_VARIABLE (4 * GIB)

typedef struct token {
  const char *text;
  int length; // zero at the end
} token;

typedef struct declaration {
  token name;
  uint64_t alignment, element_bytes, size;
} declaration;

typedef struct parser {
  image *image;
  const char *begin, *end;
  token next;
  // Those outside any function. A kernel pays for the ones that it, or what it calls, may use.
  struct {
    declaration declared;
    bool used_by_function, used_by_body;
  } shared[MOST_SHARED_VARIABLES];
  unsigned shared_count;
} parser;

static bool is_word_character(char c) { return isalnum((unsigned char)c) || strchr("_$%.-", c); }

static const char *past(const parser *p, const char *from, const char *closer) {
  const char *found = memmem(from, p->end - from, closer, strlen(closer));
  return found ? found + strlen(closer) : p->end;
}

static token take(parser *p) {
  token taken = p->next;
  const char *at = taken.text + taken.length;
  for (;;) {
    while (at < p->end && isspace((unsigned char)*at))
      at++;
    if (p->end - at < 2 || at[0] != '/' || (at[1] != '/' && at[1] != '*'))
      break;
    at = past(p, at + 2, at[1] == '/' ? "\n" : "*/");
  }
  const char *stop = at + (at < p->end);
  if (at < p->end && *at == '"')
    stop = past(p, stop, "\"");
  else if (at < p->end && is_word_character(*at))
    while (stop < p->end && is_word_character(*stop))
      stop++;
  p->next = (token){at, (int)(stop - at)};
  return taken;
}

static bool equal(token a, token b) {
  return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

static bool is(token word, const char *text) { return equal(word, (token){text, strlen(text)}); }

static bool accept(parser *p, const char *text) { return is(p->next, text) && take(p).length; }

static bool at_directive(const parser *p) { return p->next.length > 1 && *p->next.text == '.'; }

// Floating-point literals are bit patterns after 0f or 0d. Zero for a word that is no number.
static uint64_t number(token word) {
  char text[32];
  snprintf(text, sizeof text, "%.*s", word.length, word.text);
  bool is_float = word.length > 2 && text[0] == '0' && strchr("fFdD", text[1]);
  return is_float ? strtoull(text + 2, NULL, 16) : strtoull(text, NULL, 0);
}

static CUresult refuse(parser *p, const char *reason) {
  unsigned line = 1;
  for (const char *at = p->begin; at < p->next.text; at++)
    line += *at == '\n';
  return image_refuse(p->image, CUDA_ERROR_INVALID_PTX, "line %u; error: %s near '%.*s'", line,
                      reason, p->next.length, p->next.text);
}

#define EXPECT(p, text) REQUIRE(accept(p, text), refuse(p, "expected '" text "'"))

// Reads what follows the state space, such as `.align 4 .b8 name[16]`.
static CUresult read_declaration(parser *p, declaration *read) {
  *read = (declaration){0};
  uint64_t count = 1;
  // After `.ptr`, an alignment is that of what the parameter points to.
  for (bool is_pointer = false; at_directive(p);) {
    token word = take(p), digits = {word.text + 2, word.length - 2};
    if (is(word, ".align")) {
      uint64_t alignment = number(take(p));
      read->alignment = is_pointer ? read->alignment : alignment;
    } else if (word.length >= 4 && memcmp(word.text, ".ptr", 4) == 0) {
      is_pointer = true;
    } else if (word.text[1] == 'v') {
      count = number(digits);
    } else if (strchr("bsuf", word.text[1]) && number(digits) > 0) {
      read->element_bytes = number(digits) / 8;
    }
  }
  REQUIRE(read->element_bytes > 0, refuse(p, "expected a type"));
  read->size = read->element_bytes * count;
  read->alignment = read->alignment ? read->alignment : read->element_bytes;
  read->name = take(p);
  while (accept(p, "[")) {
    uint64_t length = is(p->next, "]") ? 0 : number(take(p));
    REQUIRE(!__builtin_mul_overflow(read->size, length, &read->size) &&
                read->size <= LARGEST_VARIABLE,
            refuse(p, "too large an array"));
    EXPECT(p, "]");
  }
  return CUDA_SUCCESS;
}

// An element that is an address, such as `generic(name)+8`, is left zero.
static void read_initializer(parser *p, const declaration *declared, char *contents) {
  uint64_t offset = 0, width = smaller(declared->element_bytes, sizeof(uint64_t));
  for (bool starts_element = true; p->next.length && !is(p->next, ";");) {
    token word = take(p);
    if (starts_element && !is(p->next, "(") && offset + width <= declared->size)
      memcpy(contents + offset, &(uint64_t){number(word)}, width);
    offset += is(word, ",") ? declared->element_bytes : 0;
    starts_element = is(word, ",") || is(word, "{");
  }
}

static CUresult read_variable(parser *p, bool is_external) {
  declaration declared;
  TRY(read_declaration(p, &declared));
  if (!is_external && declared.size > 0) {
    image_variable *variable =
        image_add_variable(p->image, declared.name.text, declared.name.length, declared.size);
    if (accept(p, "="))
      read_initializer(p, &declared, variable->contents = new_record(declared.size));
  }
  EXPECT(p, ";");
  return CUDA_SUCCESS;
}

static CUresult read_shared_variable(parser *p) {
  REQUIRE_RULE(p->shared_count < MOST_SHARED_VARIABLES, CUDA_ERROR_NOT_SUPPORTED,
               "PTX with more than %u shared variables is not modelled", p->shared_count);
  TRY(read_declaration(p, &p->shared[p->shared_count++].declared));
  EXPECT(p, ";");
  return CUDA_SUCCESS;
}

static void append(uint64_t *bytes, const declaration *declared) {
  if (declared->size > 0)
    *bytes = round_up(*bytes, declared->alignment) + declared->size;
}

// Reads a block in braces, and works out how much shared memory it needs.
static CUresult read_body(parser *p, bool is_kernel, uint64_t *shared_bytes) {
  EXPECT(p, "{");
  bool calls = false;
  for (unsigned depth = 1; depth > 0;) {
    REQUIRE(p->next.length, refuse(p, "expected '}'"));
    token word = take(p);
    depth += is(word, "{") - is(word, "}");
    calls |= is(word, "call") || is(word, "call.uni");
    if (is(word, ".shared")) {
      declaration declared;
      TRY(read_declaration(p, &declared));
      append(shared_bytes, &declared);
    }
    for (unsigned i = 0; i < p->shared_count; i++)
      p->shared[i].used_by_body |= equal(word, p->shared[i].declared.name);
  }
  for (unsigned i = 0; i < p->shared_count; i++) {
    if (p->shared[i].used_by_body || (calls && p->shared[i].used_by_function))
      append(shared_bytes, &p->shared[i].declared);
    p->shared[i].used_by_function |= p->shared[i].used_by_body && !is_kernel;
    p->shared[i].used_by_body = false;
  }
  return CUDA_SUCCESS;
}

static void read_block_size(parser *p, uint32_t size[3]) {
  size[0] = number(take(p));
  for (int d = 1; d < 3; d++)
    size[d] = accept(p, ",") ? number(take(p)) : 1;
}

static CUresult read_kernel(parser *p) {
  token name = take(p);
  image_kernel *kernel = image_add_kernel(p->image, name.text, name.length);
  kernel->registers = ASSUMED_REGISTERS;
  if (accept(p, "(") && !accept(p, ")")) {
    do {
      EXPECT(p, ".param");
      declaration declared;
      TRY(read_declaration(p, &declared));
      cuda_sim_param_t param = {round_up(kernel->argument_bytes, declared.alignment),
                                declared.size};
      image_set_param(kernel, kernel->param_count, param);
    } while (accept(p, ","));
    EXPECT(p, ")");
  }
  while (p->next.length && !is(p->next, "{")) {
    token word = take(p);
    uint32_t most[3];
    if (is(word, ".reqntid"))
      read_block_size(p, kernel->required_block);
    if (is(word, ".maxntid")) {
      read_block_size(p, most);
      kernel->most_threads = most[0] * most[1] * most[2];
    }
    if (is(word, ";")) {
      // It was only a declaration.
      free(kernel->name);
      free(kernel->params);
      p->image->kernel_count--;
      return CUDA_SUCCESS;
    }
  }
  uint64_t shared_bytes = 0;
  TRY(read_body(p, true, &shared_bytes));
  REQUIRE(shared_bytes <= DEFAULT_SHARED_BYTES, refuse(p, "too much shared memory"));
  kernel->shared_bytes = shared_bytes;
  return CUDA_SUCCESS;
}

static CUresult skip_to_body_or_end(parser *p) {
  while (p->next.length && !is(p->next, "{") && !is(p->next, ";"))
    take(p);
  return accept(p, ";") ? CUDA_SUCCESS : read_body(p, false, &(uint64_t){0});
}

static CUresult read_function(parser *p, bool is_external) {
  if (accept(p, "("))
    while (p->next.length && !is(take(p), ")")) {
    }
  bool is_built_in = is(p->next, "vprintf") || is(p->next, "malloc") || is(p->next, "free") ||
                     is(p->next, "__assertfail");
  REQUIRE(!is_external || is_built_in, refuse(p, "unresolved external function"));
  return skip_to_body_or_end(p);
}

static CUresult read_statement(parser *p) {
  bool is_external = accept(p, ".extern");
  while (accept(p, ".visible") || accept(p, ".weak") || accept(p, ".common")) {
  }
  if (accept(p, ".entry"))
    return read_kernel(p);
  if (accept(p, ".func"))
    return read_function(p, is_external);
  if (accept(p, ".global") || accept(p, ".const"))
    return read_variable(p, is_external);
  if (accept(p, ".shared"))
    return read_shared_variable(p);
  if (accept(p, ".section") || accept(p, ".pragma") || accept(p, ".alias"))
    return skip_to_body_or_end(p);
  REQUIRE(accept(p, ".file") || accept(p, ".address_size"), refuse(p, "syntax error"));
  while (p->next.length && !at_directive(p))
    take(p);
  return CUDA_SUCCESS;
}

// As ten times the version. PTX 8.0 came with CUDA 12.0, and CUDA 12.6 brought no new one.
static unsigned newest_ptx(void) {
  unsigned cuda = driver_version / 1000 * 10 + driver_version % 1000 / 10;
  return cuda < 40 ? 0 : cuda - 40 - (cuda >= 126 && cuda < 130);
}

static CUresult read_heading(parser *p, unsigned device_sm) {
  EXPECT(p, ".version");
  token version = take(p);
  REQUIRE(version.length == 3, refuse(p, "expected a version"));
  unsigned major = number(version), minor = number((token){version.text + 2, 1});
  REQUIRE(major * 10 + minor <= newest_ptx(),
          image_refuse(p->image, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                       "PTX %u.%u is newer than this driver", major, minor));
  EXPECT(p, ".target");
  token target = p->next;
  REQUIRE(target.length > 3 && memcmp(target.text, "sm_", 3) == 0, refuse(p, "expected a target"));
  unsigned sm = number((token){target.text + 3, target.length - 3});
  REQUIRE(target.text[target.length - 1] == 'a' ? sm == device_sm : sm <= device_sm,
          refuse(p, "this GPU cannot run the target"));
  p->image->sm = sm;
  do
    take(p);
  while (accept(p, ","));
  return CUDA_SUCCESS;
}

CUresult ptx_read(image *read, const char *text, size_t length, unsigned device_sm) {
  parser *p = new_record(sizeof *p);
  p->image = read;
  p->begin = p->next.text = text;
  p->end = text + length;
  take(p);
  CUresult result = read_heading(p, device_sm);
  while (result == CUDA_SUCCESS && p->next.length)
    result = read_statement(p);
  free(p);
  return result;
}
