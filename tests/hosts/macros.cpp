// The macros of system headers, before the ropekit header that HEADER names. They must be back in force after it.
#ifdef _WIN32
#include <windows.h>
#else
#include <X11/Xlib.h>
#include <X11/Xutil.h>
#include <term.h>
#endif
// As Apple's <AssertMacros.h> has them.
#define check(assertion) apple
#define require(assertion, label) apple
#define verify(assertion) apple

#ifdef HEADER
#include HEADER
#else
#include <rope.hpp>
#endif

#if !defined(check) || !defined(require) || (!defined(_WIN32) && !(defined(None) && defined(Status) && defined(lines)))
#error "a macro was not restored"
#endif

// NOLINTNEXTLINE(misc-use-internal-linkage)
void rotate(const ropekit::Config& config, float* x) {
  ropekit::ComputedRope<float>(config).apply(ropekit::heads_first(x, 1, 1, 2), ropekit::starting_at(0));
}
