// Calls the shim from C: a rotation in each pairing, then each kind of refusal.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rope_shim.h"

static void expect(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "expected %s\n", what);
  exit(EXIT_FAILURE);
}

static void expect_refusal(bool accepted, const RopeShimError* error, const char* argument) {
  expect(!accepted, "a refusal");
  printf("refused: %s\n", error->message);
  expect(strstr(error->message, argument) != nullptr, "the message to name the argument");
}

// Pair j of a head of 4 is elements (j * stride, j * stride + gap).
static void rotates(int pairing, int stride, int gap) {
  RopeShimError error = {};
  RopeShim* rope = rope_shim_create(pairing, 4, 10000, 16, &error);
  expect(rope != nullptr, "the config to be accepted");

  const float before[4] = {1, 2, 3, 4};
  const int32_t position = 7;
  float head[4];
  memcpy(head, before, sizeof head);
  expect(rope_shim_apply(rope, head, 1, 1, 4, &position, &error), "the call to be accepted");
  for (int j = 0; j < 2; ++j) {
    const int first = j * stride, second = first + gap;
    const double angle = position * pow(10000, -j / 2.0), x = before[first], y = before[second];
    const double miss =
        hypot(head[first] - (x * cos(angle) - y * sin(angle)), head[second] - (x * sin(angle) + y * cos(angle)));
    expect(miss <= 4e-7 * hypot(x, y), "each pair to turn by its angle");
  }
  rope_shim_destroy(rope);
}

static void refuses() {
  RopeShimError error = {};
  expect_refusal(rope_shim_create(0, 4, 10000, 16, &error) != nullptr, &error, "pairing");
  expect_refusal(rope_shim_create(ROPE_SHIM_SPLIT_HALF, 4, -1, 16, &error) != nullptr, &error, "base");

  RopeShim* rope = rope_shim_create(ROPE_SHIM_SPLIT_HALF, 4, 10000, 16, &error);
  const float before[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  const int32_t positions[2] = {15, 16};
  float tokens[8];
  memcpy(tokens, before, sizeof tokens);
  expect_refusal(rope_shim_apply(rope, tokens, 2, 1, 4, positions, &error), &error, "position");
  expect_refusal(rope_shim_apply(rope, tokens, 1, 1, 8, positions, &error), &error, "head_dim");
  expect_refusal(rope_shim_apply(rope, nullptr, 1, 1, 4, positions, &error), &error, "null");
  expect_refusal(rope_shim_apply(nullptr, tokens, 1, 1, 4, positions, &error), &error, "rope");
  expect(!rope_shim_apply(rope, tokens, 2, 1, 4, nullptr, nullptr), "a refusal with nowhere to put its message");
  for (int i = 0; i < 8; ++i) expect(tokens[i] == before[i], "refused calls to leave the data as it was");
  rope_shim_destroy(rope);
}

int main() {
  rotates(ROPE_SHIM_INTERLEAVED, 2, 1);
  rotates(ROPE_SHIM_SPLIT_HALF, 1, 2);
  refuses();
  return EXIT_SUCCESS;
}
