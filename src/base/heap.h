#pragma once

namespace tovrin {

// glibc spreads threads over up to eight heaps a core, and each comes to keep as much as its largest request took.
// With a thread for each connection, a server then keeps growing. This is a program's choice, not a library's, and
// is made before its threads start. It does nothing with other C libraries.
void share_one_heap();

}  // namespace tovrin
