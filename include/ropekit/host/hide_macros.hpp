// Sets aside macros of Windows, X11, Qt, Apple's headers and <term.h> that are also names in ropekit. It has no
// include guard: each table of contents includes it first, and restore_macros.hpp last.
#pragma push_macro("None")
#undef None
#pragma push_macro("Status")
#undef Status
#pragma push_macro("check")
#undef check
#pragma push_macro("columns")
#undef columns
#pragma push_macro("lines")
#undef lines
#pragma push_macro("max")
#undef max
#pragma push_macro("min")
#undef min
#pragma push_macro("require")
#undef require
#pragma push_macro("slots")
#undef slots
