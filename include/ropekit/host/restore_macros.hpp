// Gives back the macros that hide_macros.hpp set aside.
#pragma pop_macro("None")
#pragma pop_macro("Status")
#pragma pop_macro("check")
#pragma pop_macro("columns")
#pragma pop_macro("lines")
#pragma pop_macro("max")
#pragma pop_macro("min")
#pragma pop_macro("require")
