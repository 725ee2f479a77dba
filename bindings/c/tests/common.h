// What the tests share.
#include <math.h>
#include <quarkstream.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static qs_error error;

#define REQUIRE(condition) require(condition, __FILE__, __LINE__, #condition)
#define OK(call) REQUIRE((call) == QS_OK)
#define FAILS(call, status, words) REQUIRE((call) == (status) && strstr(error.message, words))
#define HOST(array) (&(qs_array){.data = (array), .bytes = sizeof(array)})

static inline void require(int condition, const char *file, int line, const char *text) {
  if (condition) return;
  fprintf(stderr, "%s:%d: failed: %s\nthe last message: %s\n", file, line, text, error.message);
  exit(1);
}

static inline double noise(void) { return 2.0 * rand() / RAND_MAX - 1; }

// |got - wanted| / |wanted| for arrays of doubles.
static inline double distance(const void *got, const void *wanted, size_t bytes) {
  double difference = 0, size = 0, a, b;
  for (size_t i = 0; i < bytes; i += sizeof a) {
    memcpy(&a, (const char *)got + i, sizeof a), memcpy(&b, (const char *)wanted + i, sizeof b);
    difference += (a - b) * (a - b), size += b * b;
  }
  return sqrt(difference / size);
}
